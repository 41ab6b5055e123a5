// What one rank does at each moment of a grid that all ranks of its job share.
#pragma once

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

struct RankTimeline {
  struct State {
    enum class Kind : std::uint8_t {
      Unseen,  // Before the rank's first sample, or after its last.
      Works,
      WaitsForCpu,
      StartsOrEnds,  // Imports, MPI_Init, or the interpreter's own start or end.
      InMpi,
    };
    Kind kind = Kind::Unseen;
    bool moves_data = false;
    bool lacks_cpu = false;  // For InMpi: it is ready to run, and has no CPU.
    SiteId site = 0;
    std::uint32_t call = 0;  // For InMpi: the index in `calls`.
  };
  using StateId = std::uint16_t;
  // This bit of a cell says that the rank has begun an MPI call since the cell before.
  static constexpr StateId kNewCall = 0x8000;

  std::vector<State> states{State{}};
  std::vector<profile::MpiCall> calls;  // Without tags and sizes.
  // Cell i holds the state at (i + 1) * `step` after the job's start.
  std::vector<StateId> cells;
  profile::Micros step{1};
  bool has_layer = false;  // If so, kNewCall is set after every call, however short.

  [[nodiscard]] StateId state_id(std::size_t cell) const {
    return cell < cells.size() ? cells[cell] & ~kNewCall : 0;
  }
  [[nodiscard]] const State& at(std::size_t cell) const { return states[state_id(cell)]; }
  [[nodiscard]] bool begins_call(std::size_t cell) const {
    return cell < cells.size() && (cells[cell] & kNewCall) != 0;
  }
  // Keeps every other cell.
  void double_step();
};

// Fills `timeline`, whose `step` must be set, with at most `max_cells` cells. `job_start` counts
// from the scan's origin.
std::unique_ptr<Accumulator> follow_rank(Scan& scan, profile::Micros job_start,
                                         std::size_t max_cells, RankTimeline& timeline);

}  // namespace pysample::analysis
