#pragma once

#include "tick_context.hpp"

namespace pysample::capture {

// Looks for the table of one process's memory layer, and then reports its changes now and then.
class MemoryWatch {
 public:
  MemoryWatch(TickContext& context, Target& target) : context_(context), target_(target) {
    look_for_table();
  }

  void tick();
  void finish();

 private:
  void look_for_table();
  std::size_t report_changes();

  TickContext& context_;
  Target& target_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_reading_;
  std::vector<profile::Allocated> reported_;  // By the table's stacks.
};

}  // namespace pysample::capture
