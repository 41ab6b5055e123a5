#pragma once

#include "tick_context.hpp"

namespace pysample::capture {

// Looks for the table of one process's MPI layer, and then reads its counters now and then.
class MpiWatch {
 public:
  MpiWatch(TickContext& context, Target& target) : context_(context), target_(target) {}

  void look_for_table(Clock::time_point now);
  // The table must be found while the process lives, however seldom the ticks come.
  [[nodiscard]] Clock::time_point next_deadline() const;
  void tick();
  void finish();

 private:
  void report(profile::MpiCounts counts);

  TickContext& context_;
  Target& target_;
  bool has_found_table_ = false;
  Clock::time_point next_search_, next_reading_;
  profile::MpiCounts last_read_;
  std::optional<profile::MpiCounts> last_reported_;
  std::size_t unreported_readings_ = 0;
};

}  // namespace pysample::capture
