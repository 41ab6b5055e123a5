#pragma once

#include <array>
#include <functional>

#include "glimpse.hpp"
#include "swap_ledger.hpp"

namespace pysample::capture {

struct ThreadIds {
  pid_t tid = 0;
  pid_t tid_inside = 0;  // In the process's own PID namespace.
  ThreadKey key = 0;
};

// What the samplers of one process's threads share. A station uses it under the process's lock.
struct ProcessContext {
  const Options& options;
  Target& target;
  ThreadKey next_thread_key = 0;
  // Whether every thread but the given one sleeps, and has not run since its schedule was last
  // read.
  std::function<bool(pid_t)> have_others_slept;

  Batch batch;  // The samples that the capture thread has not collected yet.
  GlimpseWriter glimpses{target};
  SwapLedger swaps;

  // The latest tick.
  TickNumber tick = 0;
  Clock::time_point tick_time;
  std::chrono::nanoseconds tick_weight{};         // The time since the tick before.
  std::array<Clock::time_point, 2> coming_ticks;  // The times of the next two.

  bool may_stop = false;  // False with --nonblocking, or while another pysample has the host lock.
  // The one thread that may get an alarm, since no other one runs. Else 0.
  pid_t lone_runner = 0;
  // Until when an alarm was set. While one is set, this is the latest possible time.
  Clock::time_point alarm_set_until;
  int refusals_in_a_row = 0;
  bool has_departed = false;  // It has ended, or runs another program.

  [[nodiscard]] bool wants_registers() const { return options.native && may_stop; }
};

}  // namespace pysample::capture
