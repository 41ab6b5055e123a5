#pragma once

#include <sys/types.h>

#include <filesystem>

#include "pysample/os/kernel_file.hpp"
#include "pysample/os/stat.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::resources {

// Sets those counters that `stat` has.
void copy_counters(const os::Stat& stat, profile::Usage& usage);

// The kernel's counters for one process. They can still be read while it is a zombie.
class ProcessMeter {
 public:
  ProcessMeter(pid_t pid, const std::filesystem::path& throttling_file);

  // Sets each readable counter to its total since the process began, and leaves the other counters
  // unchanged. Returns what `stat` has said, or nothing if the process has gone.
  std::optional<os::Stat> read(profile::Usage& usage) const;
  // Reads the peak and the kinds of resident memory, which costs more than `read` and is needed
  // less often.
  void read_memory(profile::Usage& usage) const;

 private:
  os::KernelFile stat_, status_, io_, throttling_;
};

struct ResidentBytes {
  std::uint64_t own = 0;     // Its private memory, which is 0 once the process exits.
  std::uint64_t mapped = 0;  // Mapped files and shared memory.
};
ResidentBytes resident_bytes_of(pid_t pid);

// The peak resident memory of a child that has ended and is not yet reaped, including the
// descendants that the child waited for. It is 0 until the child has ended.
std::uint64_t final_peak_kib(pid_t child);

}  // namespace pysample::resources
