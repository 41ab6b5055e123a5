#pragma once

#include "station.hpp"
#include "thread_activity.hpp"
#include "thread_policy.hpp"

namespace pysample::capture {

// Sets one thread's alarm, and stops the thread when the ring proves that to be safe. See
// stop_proof.hpp.
class ThreadStopper {
 public:
  ThreadStopper(const ThreadIds& ids, ThreadControl& control, ProcessContext& process,
                ThreadActivity& activity)
      : ids_(ids), control_(control), process_(process), activity_(activity) {}

  // The station that the alarm will wake, or null if a ring would prove nothing.
  Station* set_alarm(unsigned core);
  // Call this whenever the sample has no alarm.
  void forget_alarm(bool has_rung);
  // Call this first thing after the alarm has woken `station`.
  Observation request_stop(Station& station);

 private:
  std::optional<std::chrono::nanoseconds> cpu_time_of_others();
  Proof prove(Station& station);

  const ThreadIds& ids_;
  ThreadControl& control_;
  ProcessContext& process_;
  ThreadActivity& activity_;

  struct Setting {
    pid_t listener = 0;
    Clock::time_point time;
    std::optional<std::chrono::nanoseconds> cpu_time_of_others;
    std::optional<std::uint64_t> moves_by_sleep;
  };

  bool is_set_ = false;
  Setting setting_;  // Of the latest alarm.
};

}  // namespace pysample::capture
