#pragma once

#include <map>

#include "pysample/profile/model.hpp"
#include "pysample/profile/resident_memory.hpp"

namespace pysample::analysis {

// The resident memory of one recording's processes at its highest.
class PeakMemory {
 public:
  // Call `add` with the latest counters of each live process, and then `end_moment`.
  void add(profile::ProcessId process, const profile::Usage& now, const profile::Usage& before);
  // Returns what the processes have together at this moment.
  profile::ResidentMemory end_moment();

  [[nodiscard]] const profile::ResidentMemory& at_peak() const { return at_peak_; }
  // The same, with each page divided among all processes of the host that have it.
  [[nodiscard]] profile::ResidentMemory share_of_host() const;
  // This peak may have come at another moment.
  [[nodiscard]] double without_files() const { return without_files_; }
  // The part of the peak that forked processes first had in common, and have since copied.
  [[nodiscard]] double copied_bytes() const { return copied_; }
  // False if the recording does not tell the kinds apart. All memory then counts as private.
  [[nodiscard]] bool knows_kinds() const { return at_peak_.file_bytes > 0; }

 private:
  struct Moment {
    profile::ResidentSum sum;
    double allocated = 0;  // The private memory, without what forks have inherited.
    bool has_new_shares = false;
  };

  struct Private {
    double inherited, highest = 0;
  };

  void note(const profile::ResidentMemory& memory, double copied);

  Moment moment_;
  std::map<profile::ProcessId, Private> private_;
  profile::ResidentMemory at_peak_;
  profile::ResidentMemory of_outsiders_;  // The most that a walk has given to other processes.
  double without_files_ = 0, most_private_ = 0, copied_ = 0;
};

}  // namespace pysample::analysis
