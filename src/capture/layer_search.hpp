#pragma once

#include "tick_context.hpp"

namespace pysample::capture {

// Finds the tables of one process's MPI layer and memory layer. That is possible only while the
// process lives, and each tick needs the first of them, so it is not left to the meters.
class LayerSearch {
 public:
  LayerSearch(TickContext& context, Target& target) : context_(context), target_(target) {}

  void look_for_memory_table();
  void look_for_mpi_table(Clock::time_point now);
  // The MPI table must be found however seldom the ticks come.
  [[nodiscard]] Clock::time_point next_deadline() const;

 private:
  TickContext& context_;
  Target& target_;
  bool has_found_mpi_table_ = false;
  Clock::time_point next_mpi_search_;
};

}  // namespace pysample::capture
