#pragma once

#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::analysis {

// How many ranks of a job do what, over time. A long run gets wider bins, so memory is bounded.
class Census {
 public:
  struct Ranks {
    float live = 0;
    float in_mpi = 0;
    float working = 0;  // Neither in MPI nor waiting for a CPU.
  };

  explicit Census(profile::Micros bin = profile::Micros(1))
      : bin_(std::max<std::int64_t>(bin.count(), 1)) {}

  // Times count from the job's start.
  void add(profile::Micros from, profile::Micros to, const Ranks& ranks);
  void add(Census other);
  [[nodiscard]] Ranks at(profile::Micros time) const;

 private:
  void widen();

  std::int64_t bin_;
  std::vector<Ranks> bins_;  // Means over each bin.
};

}  // namespace pysample::analysis
