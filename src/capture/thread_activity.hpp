#pragma once

#include "cpu_wait.hpp"
#include "process_context.hpp"
#include "thread_control.hpp"

namespace pysample::capture {

// Follows one thread through the scheduler's counters: whether it has run since it was last read,
// and whether it runs or waits for a CPU.
class ThreadActivity {
 public:
  enum class Change { None, WaitsForCpu, HasRun, Gone };

  ThreadActivity(ThreadControl& control, const ProcessContext& process)
      : control_(control), process_(process) {}

  // False once the thread is gone.
  bool read_schedule();
  // Reads the schedule again. True if the thread has had no new time slice since it had `slices`.
  bool has_stood_still(std::uint64_t slices);
  [[nodiscard]] const os::Schedule& schedule() const { return schedule_; }

  // At a tick. A thread that has not run keeps its last stack.
  Change check();
  // The sample of a timed snapshot begins just before its tick.
  void begin_sample(TickNumber tick, Clock::time_point time);
  // Call this once for each look that succeeds. `state` is empty for a runnable thread. If the
  // thread has stood still, the look holds until the schedule changes.
  void note_look(std::optional<profile::ThreadState> state, bool stands_still,
                 bool has_python_frames);
  // Whether the thread has given up its core soon after getting it, since its last look, as a rank
  // does that waits on a crowded core. CPU time then says little about where its time goes.
  [[nodiscard]] bool has_been_yielding() const;
  // Whether the thread has had a core for nearly all the time since its last look. Only then is a
  // moment at which it runs as likely to meet any place as the look was.
  [[nodiscard]] bool has_kept_running() const;
  void expect_new_stack() { looked_at_.reset(); }

  [[nodiscard]] profile::ThreadState state() const { return state_; }
  [[nodiscard]] bool is_runnable() const;
  [[nodiscard]] bool had_python_frames() const { return had_python_frames_; }
  [[nodiscard]] TickNumber tick() const { return tick_; }  // That of the latest sample.
  // A dormant thread has slept for long, and is watched only through the process's CPU clock.
  [[nodiscard]] bool is_dormant() const;
  // Whether the thread has been blocked ever since its last look, as far as an alarm is concerned.
  bool has_slept();

  // Empty if the thread has the same children as at the last call.
  std::vector<pid_t> changed_children();
  void expect_children() { may_have_new_children_ = true; }

 private:
  profile::ThreadState runnable_state();

  ThreadControl& control_;
  const ProcessContext& process_;

  os::Schedule schedule_;                  // The latest reading.
  std::optional<os::Schedule> looked_at_;  // The last stack holds while the schedule equals this.
  os::Schedule at_last_look_;
  Clock::time_point last_look_;
  profile::ThreadState state_ = profile::ThreadState::Running;
  CpuWait cpu_wait_;
  Clock::time_point waited_long_until_;
  bool had_python_frames_ = true;
  bool last_ran_during_alarm_ = false;

  TickNumber tick_ = 0;
  Clock::time_point tick_time_;
  std::chrono::nanoseconds on_cpu_at_tick_{};

  bool may_have_new_children_ = true;
  std::vector<pid_t> children_;
};

}  // namespace pysample::capture
