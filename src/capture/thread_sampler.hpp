#pragma once

#include <memory>
#include <string>

#include "asyncio_threads.hpp"
#include "cpu_wait.hpp"
#include "pysample/capture/thread_policy.hpp"
#include "thread_control.hpp"
#include "tick_context.hpp"

namespace pysample::capture {

struct ThreadIds {
  pid_t tid = 0;
  pid_t tid_inside = 0;  // In the process's own PID namespace.
  ThreadKey key = 0;
};

// Takes the samples of one thread, by carrying out what `decide` says.
class ThreadSampler {
 public:
  ThreadSampler(ThreadIds ids, std::unique_ptr<ThreadControl> control, TickContext& context,
                ProcessContext& process)
      : ids_(ids), control_(std::move(control)), context_(context), process_(process) {}

  // False once the thread is gone.
  bool read_schedule();
  // At a tick: whether the thread needs a new sample. One that has not run keeps its last.
  bool check_for_change();
  void begin_sample();
  // For Woken, TimeIsUp and Cancelled.
  void observe(Observation observation);
  // `release` lets the thread go, as soon as its stack has been copied.
  void take_stop(const std::optional<os::ThreadContext>& stopped,
                 const std::function<void()>& release);
  void end() { observe(Observation::Gone); }

  // A dormant thread has slept for long, and is watched only through the process's CPU clock.
  [[nodiscard]] bool is_dormant() const;
  [[nodiscard]] bool has_ended() const { return sample_.phase == SampleState::Phase::Ended; }
  [[nodiscard]] const SampleState& sample() const { return sample_; }
  [[nodiscard]] TickNumber tick() const { return tick_; }  // That of the latest sample.
  [[nodiscard]] const ThreadIds& ids() const { return ids_; }
  [[nodiscard]] const os::Schedule& schedule() const { return schedule_; }

  // Empty if the thread has the same children as at the last call.
  std::vector<pid_t> changed_children();
  void expect_children() { may_have_new_children_ = true; }
  void expect_new_stack() { stack_is_of_schedule_ = false; }
  void forget_frames() { prediction_.frames = {}; }

 private:
  // What the latest look has found, beside the stack that is in the copier.
  struct Look {
    RunningCode running;
    std::optional<profile::ThreadState> blocked_state;
    std::optional<os::SystemCall> call;
    bool has_native_frames = false;
    bool stands_still = false;
    bool is_pinned_here = false;
    bool is_torn_while_held = false;
    bool was_stop_prompt = false;  // Whether the request followed the last check at once.
    Clock::time_point checked_at;  // When `has_stood_still` was last asked.
    std::uint64_t copy_number = 0;
    std::uint64_t python_hash = 0;
  };

  std::optional<Observation> perform(Action action);
  Observation look(bool may_hold);
  Observation read_blocked(const os::ThreadContext& blocked);
  Observation read_held(bool is_pinned_here);
  Observation read_moving();
  Observation choose_how_to_go_on();
  Observation request_stop();
  Observation read_stopped();
  Observation request_snapshot();
  Observation collect_snapshot();

  StackCopier::Copied copy(const os::Registers* registers, bool expects_stop = false);
  Observation failure_of(StackCopier::Copied copied);
  bool has_stood_still();
  bool still_stands_still();
  CodeHistory history() const;
  void set_history(const CodeHistory& history);
  void add_cpu_times(CodeHistory& history);
  void learn_from_native_stack();

  void report();
  void report_stack(profile::ThreadState state);
  void report_name();
  void report_asyncio_tasks(std::span<const cpython::AsyncioTask> tasks);
  void push_update(Update::Kind kind, TickNumber tick, const RawStack& stack = {});
  profile::ThreadState runnable_state();

  const ThreadIds ids_;
  const std::unique_ptr<ThreadControl> control_;
  TickContext& context_;
  ProcessContext& process_;

  os::Schedule schedule_;  // The latest reading.
  // Whether the last stack stays valid for as long as `schedule_` does not change.
  bool stack_is_of_schedule_ = false;
  profile::ThreadState state_ = profile::ThreadState::Running;
  CpuWait cpu_wait_;
  Clock::time_point waited_long_until_;
  Prediction prediction_;
  AsyncioThreads asyncio_tasks_;
  bool had_python_frames_ = true;
  CodeHistory history_outside_python_;
  os::CpuTimes cpu_times_;
  std::optional<std::uint64_t> cpu_times_read_at_;  // In samples.
  std::uint64_t samples_ = 0;
  // Until `samples_` reaches this, three reads of the running thread must agree instead of two.
  std::uint64_t triple_read_until_ = 0;

  // The sample under way, or else the latest.
  SampleState sample_;
  TickNumber tick_ = 0;
  Clock::time_point tick_time_;
  std::chrono::nanoseconds on_cpu_at_tick_{};
  Look look_;
  bool awaits_snapshot_ = false;
  const std::optional<os::ThreadContext>* stopped_ = nullptr;  // These two are set during a stop.
  const std::function<void()>* release_ = nullptr;

  std::string name_;
  bool has_python_name_ = false;
  Clock::time_point named_at_;
  bool may_have_new_children_ = true;
  std::vector<pid_t> children_;
};

}  // namespace pysample::capture
