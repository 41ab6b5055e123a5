#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>

namespace pysample::resources {

// Finds how much of a process's resident memory other processes have too. To tell that, the kernel
// walks all of its pages, and the process cannot change its mappings meanwhile. So the larger a
// process is, the more seldom it is asked.
class SharedPages {
 public:
  // A forked process begins with nothing but its parent's pages.
  SharedPages(pid_t pid, bool is_new_fork) : pid_(pid), is_new_fork_(is_new_fork) {}

  // In KiB, for a reading of the resident memory that may have been taken a moment ago.
  std::uint64_t estimate(std::uint64_t resident_kib);

 private:
  pid_t pid_;
  bool is_new_fork_;
  std::uint64_t shared_kib_ = 0;
  std::chrono::steady_clock::time_point next_measurement_;
};

}  // namespace pysample::resources
