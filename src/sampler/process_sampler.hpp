#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "capture.hpp"
#include "pysample/os/tracer.hpp"
#include "usage_watch.hpp"
#include "watched_thread.hpp"

namespace pysample::sampler {

// What the samplers of all processes share.
struct Workbench {
  const Options options;
  os::Tracer tracer;
  Capture capture{options};
  Batch batch;
  UsageLedger ledger{.own_child = options.own_child};
  std::function<void()> collect_stops;
  std::function<void(pid_t)> cannot_stop;

  TickNumber tick = 0;
  Clock::time_point tick_time;
  std::chrono::nanoseconds tick_weight{};
  ThreadKey next_thread_key = 0;
};

// Decides at each tick how to look at each thread of a process: not at all if it has not run,
// without a stop if it is blocked, with a stop if it is running.
class ProcessSampler {
 public:
  ProcessSampler(Workbench& bench, std::shared_ptr<Target> target, RecordingId recording);
  ProcessSampler(const ProcessSampler&) = delete;
  ProcessSampler& operator=(const ProcessSampler&) = delete;
  ~ProcessSampler();

  void tick();
  // False if the thread is not one that this process waits for.
  bool take_stop(os::StoppedThread& stop);
  // Looks again at threads that were caught in the middle of a call or a return.
  void retry();
  // Settles for the Python stack of threads that were asked to stop before `time` and have not.
  void give_up_stops_before(Clock::time_point time);

  [[nodiscard]] Clock::time_point next_retry() const;
  // The earliest tick whose sample is still to come, or else the next tick.
  [[nodiscard]] TickNumber settled_before() const;
  void find_children(std::vector<Sampler::Child>& children);

  [[nodiscard]] bool has_departed() const { return departed_; }
  [[nodiscard]] std::size_t thread_count() const { return threads_.size(); }
  [[nodiscard]] pid_t pid() const { return target_->pid; }
  [[nodiscard]] RecordingId recording() const { return recording_; }

 private:
  using Thread = WatchedThread;

  void look_for_asyncio();
  void find_changed_threads();
  bool check_dormant_threads();
  void check_for_change(Thread& thread);
  void update_thread_list();
  void end(Thread& thread);

  void look_at(Thread& thread);
  void read_blocked(Thread& thread, const os::ThreadContext& context);
  void read_without_stop(Thread& thread);
  bool is_in_long_transfer(Thread& thread);
  bool may_stop();
  bool request_stop(Thread& thread);
  bool accept(Thread& thread, Capture::Copied copied);
  profile::ThreadState runnable_state(Thread& thread) const;
  void set_phase(Thread& thread, Thread::Phase phase);
  void report(Thread& thread, profile::ThreadState state, const RawStack& stack);
  void report_capture(Thread& thread, profile::ThreadState state,
                      const std::optional<os::SystemCall>& call);
  void report_tasks(Thread& thread, std::span<const cpython::SuspendedTask> tasks, TickNumber tick);
  void report_pause(const Thread& thread, TickNumber tick);
  void report_name(Thread& thread);

  Workbench& bench_;
  std::shared_ptr<Target> target_;
  RecordingId recording_;
  os::ProcessProbe probe_;
  UsageWatch usage_;
  int refusals_in_a_row_ = 0;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<Thread*> unsettled_;
  std::vector<Thread*> changed_;
  std::optional<std::chrono::nanoseconds> unexplained_cpu_;
  std::optional<os::FileDescriptor> right_to_stop_;
  Clock::time_point next_claim_;
  Clock::time_point next_asyncio_search_;
  Clock::time_point next_count_;
  bool may_have_new_threads_ = true;
  bool leader_has_ended_ = false;
  bool is_paused_ = false;  // By the program, through ITT.
  bool departed_ = false;
};

}  // namespace pysample::sampler
