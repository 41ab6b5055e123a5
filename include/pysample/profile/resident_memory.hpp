// The resident memory of several processes, in which a page counts once however many of them have
// it.
#pragma once

#include "pysample/profile/usage.hpp"

namespace pysample::profile {

struct ResidentMemory {
  double private_bytes = 0;  // The heap and stacks. Forked processes have some of these in common.
  double shared_bytes = 0;   // Shared memory, and mapped files in /dev/shm.
  double file_bytes = 0;  // Libraries and mapped files, which the kernel can drop and read again.

  [[nodiscard]] double total() const { return private_bytes + shared_bytes + file_bytes; }
};

// All that one process has.
ResidentMemory resident_memory_of(const Usage& usage);

// The kernel divides each page among the processes that have it, and calls a process's sum its
// proportional set size, or PSS. These shares add up to the whole, unless some go to outsiders or
// have not been measured yet. But the whole is never less than what any one process has.
class ResidentSum {
 public:
  void add(const ResidentMemory& all, const ResidentMemory& share);
  void add(const Usage& usage);

  [[nodiscard]] ResidentMemory whole() const;
  [[nodiscard]] const ResidentMemory& shares() const { return shares_; }

 private:
  ResidentMemory shares_, largest_;
  double common_bytes_ = 0;
};

// Of those of a recording's processes that have not exited.
double resident_bytes(const std::vector<Resources>& processes);

}  // namespace pysample::profile
