#pragma once

#include "run.hpp"

namespace pysample::analysis {

// Divides each cell of a recording among its lanes. The cell is the main thread's, unless that only
// waits for workers. Then it is shared by those that work, and those that wait while a core is
// idle.
class CellShares {
 public:
  CellShares(const JobRun& run, const RunRecording& recording);

  [[nodiscard]] double of(LaneId lane, Cell cell) const;
  // A wait costs nothing while the threads that work have all the cores.
  [[nodiscard]] bool are_cores_full(Cell cell) const { return counts_at(cell).idle_cores == 0; }
  // Whether the main thread waits for the input of its own work, and not for workers' results.
  [[nodiscard]] bool main_lacks_input(Cell cell) const;

 private:
  struct Counts {
    std::uint32_t working = 0, waiting = 0, spare = 0, running = 0;
    std::uint32_t idle_cores = UINT32_MAX;
  };
  enum class Role : std::uint8_t { None, Works, Waits, Spare };  // A spare worker has no task.

  [[nodiscard]] Role role_of(LaneId id, Cell cell) const;
  [[nodiscard]] Counts counts_at(Cell cell) const {
    return counts_.empty() || !main_.has(cell) ? Counts() : counts_[cell - main_.first];
  }
  [[nodiscard]] bool is_shared_out(Cell cell) const;

  const JobRun& run_;
  const RunRecording& recording_;
  const Lane& main_;
  std::uint32_t most_working_ = 0;
  std::vector<Counts> counts_;  // By cell. It is empty for a recording with one lane.
};

}  // namespace pysample::analysis
