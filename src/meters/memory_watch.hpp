#pragma once

#include "watch.hpp"

namespace pysample::meters {

// Reports the changes in the table of one process's memory layer.
class MemoryWatch final : public Watch {
 public:
  MemoryWatch(const Target& target, const capture::MemoryLayer& layer)
      : target_(target), layer_(layer) {}

 private:
  Plan read(const Sighting& sighting, Batch& batch) override;
  void finish(const Sighting& sighting, Batch& batch) override;
  std::size_t report_changes(TickNumber tick, Batch& batch);

  const Target& target_;
  const capture::MemoryLayer& layer_;
  const Clock::time_point start_ = Clock::now();
  std::vector<profile::Allocated> reported_;  // By the table's stacks.
};

}  // namespace pysample::meters
