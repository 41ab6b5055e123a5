#pragma once

#include <sys/types.h>

#include <filesystem>

#include "pysample/os/kernel_file.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::resources {

// The kernel's counters for one process. They can still be read while it is a zombie.
class ProcessMeter {
 public:
  ProcessMeter(pid_t pid, const std::filesystem::path& throttling_file);

  // Sets those that can be read, as they stand since the process began, and leaves the others.
  // False if the process has gone.
  bool read(profile::Usage& usage) const;
  // Dearer, and needed only now and then.
  void read_peak(profile::Usage& usage) const;

 private:
  os::KernelFile stat_, status_, io_, throttling_;
};

// Of a child that has ended and is not yet reaped, with the descendants that it waited for.
std::uint64_t final_peak_kib(pid_t child);

}  // namespace pysample::resources
