#pragma once

#include <functional>
#include <vector>

#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

// How many ranks of a job are alive, in MPI and at work, in bins of time. A long run gets wider
// bins, so memory is bounded.
class RankCounts {
 public:
  struct Ranks {
    float live = 0;
    float in_mpi = 0;
    float working = 0;  // Neither in MPI nor waiting for a CPU.
  };

  explicit RankCounts(profile::Micros bin = profile::Micros(1))
      : bin_(std::max<std::int64_t>(bin.count(), 1)) {}

  // Times count from the job's start.
  void add(profile::Micros from, profile::Micros to, const Ranks& ranks);
  void add(RankCounts other);
  [[nodiscard]] Ranks at(profile::Micros time) const;

 private:
  void widen();

  std::int64_t bin_;
  std::vector<Ranks> bins_;  // Means over each bin.
};

// Counts one rank, in bins of length `bin` that begin at `job_start` after the origin. At the end
// of the scan `receive` gets the counts, unless the rank has no sample in the view.
std::unique_ptr<Accumulator> count_rank(Scan& scan, profile::Micros job_start, profile::Micros bin,
                                        std::function<void(RankCounts)> receive);

}  // namespace pysample::analysis
