#pragma once

#include "station.hpp"
#include "thread_activity.hpp"
#include "thread_policy.hpp"
#include "thread_report.hpp"

namespace pysample::capture {

// The ways to read one thread. Each makes sure that what it has copied is of one moment, and then
// reports it.
class ThreadReader {
 public:
  ThreadReader(const ThreadIds& ids, ThreadControl& control, ProcessContext& process,
               ThreadActivity& activity, ThreadReport& report)
      : ids_(ids), control_(control), process_(process), activity_(activity), report_(report) {}

  // The schedule must have been read just before these two.
  Observation look(Station& station);
  Observation look_moving(Station& station, bool is_last_look);

  // `has_woken` tells whether the snapshot was to wake this station.
  Observation read_snapshot(Station& station, bool has_woken);
  // Reports it as the sample of the tick `tick`, which is at `time`. Only the station that it has
  // woken may call this.
  Observation read_timed_snapshot(Station& station, TickNumber tick, Clock::time_point time);
  // `release` lets the thread go, as soon as its stack has been copied.
  Observation read_stopped(Station& station, const os::ThreadContext& stopped,
                           const std::function<void()>& release);

  // The core of the thread as of the last look.
  unsigned core();
  void forget_core() { core_.reset(); }
  // The core on which a station has last held the thread.
  [[nodiscard]] std::optional<unsigned> held_on() const { return held_on_; }
  // Whether the thread was blocked, at its last look, in a call that a signal would cut short.
  [[nodiscard]] bool is_blocked_midway() const { return is_blocked_midway_; }
  void forget_frames() { prediction_.frames = {}; }

 private:
  Observation read_blocked(StackCopier& copier, const os::ThreadContext& blocked);
  Observation read_held(StackCopier& copier);
  Observation read_moving(StackCopier& copier, bool is_last_look);
  Observation report_running(StackCopier& copier, bool stands_still);
  bool stands_at_snapshot(Station& station);
  Observation complete(StackCopier& copier);

  StackCopier::Copied copy(StackCopier& copier, const os::Registers* registers);
  Observation failure_of(StackCopier::Copied copied);

  const ThreadIds& ids_;
  ThreadControl& control_;
  ProcessContext& process_;
  ThreadActivity& activity_;
  ThreadReport& report_;

  Prediction prediction_;
  std::optional<unsigned> core_, held_on_;
  std::optional<std::uint64_t> torn_at_slices_;
  bool is_blocked_midway_ = false;
  // For this many more looks at the moving thread, three reads must agree instead of two.
  int triple_reads_left_ = 0;
};

}  // namespace pysample::capture
