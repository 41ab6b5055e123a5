#pragma once

#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "layer_search.hpp"
#include "live_thread.hpp"
#include "pysample/capture/sampler.hpp"
#include "thread_sampler.hpp"
#include "tick_context.hpp"

namespace pysample::capture {

// Keeps the list of one process's threads, and finds at each tick those that need a new sample.
// Each public function takes the process's lock, and all but `serve` are for the capture thread.
class ProcessSampler final : public Station::Client,
                             public std::enable_shared_from_this<ProcessSampler> {
 public:
  // What is still to come of the samples that are under way.
  struct Open {
    TickNumber tick = std::numeric_limits<TickNumber>::max();  // The earliest one's.
    Clock::time_point deadline = Clock::time_point::max();     // For `catch_up`.
    bool expects_timed_snapshot = false;

    void add(const Open& other) {
      *this = {std::min(tick, other.tick), std::min(deadline, other.deadline),
               expects_timed_snapshot || other.expects_timed_snapshot};
    }
  };

  ProcessSampler(TickContext& context, Stations& stations, const std::atomic<Snapshots>& snapshots,
                 Arrival arrival);

  struct ThreadCounts {
    std::size_t all = 0;
    std::size_t busy = 0;  // Those that each tick must ask, which is at least one.
    std::size_t running = 0;
    std::optional<unsigned> core;  // Of a running thread, if known.

    void add(const ThreadCounts& other) {
      *this = {all + other.all, busy + other.busy, running + other.running,
               other.running > 0 ? other.core : core};
    }
  };

  ThreadCounts tick();
  void serve(Station& station, const Station::Event& event) override;
  // Ends the samples that began before `overdue` with whatever can be read without waiting, and
  // moves all finished samples to the capture thread's batch.
  Open catch_up(Clock::time_point overdue);
  // The next tick then looks at those threads, and orders their snapshots anew.
  void cancel_timed_snapshots();
  void find_children(std::vector<News::Event>& children);
  // Ends all threads. Only a station that still has this process as a client may call it
  // afterwards.
  void close();

  // Whether the last tick has found that the interpreter has ended. It is told once.
  bool take_loss_of_python() { return std::exchange(has_lost_python_, false); }
  [[nodiscard]] bool has_departed() const { return has_departed_; }
  [[nodiscard]] pid_t pid() const { return target_->pid; }
  [[nodiscard]] RecordingId recording() const { return recording_; }

 private:
  class Lock;

  void lock_right_to_stop();
  void retire_old_names();
  void look_for_asyncio();
  void check_for_python();
  void tell_meter(bool is_last);
  ThreadCounts find_changed_threads();
  void check_dormant_threads();
  void check_for_change(ThreadSampler& thread);
  bool remove_ended_threads();
  void update_thread_list();
  void sample_changed_threads();
  bool have_others_slept(pid_t tid);
  [[nodiscard]] bool has_listed_all_threads() const;
  void end_samples(Clock::time_point overdue);
  void note_progress(ThreadSampler& thread);
  void report_pause(const ThreadSampler& thread, TickNumber tick);

  TickContext& context_;
  Stations& stations_;
  const std::atomic<Snapshots>& snapshots_;
  std::shared_ptr<Target> target_;
  std::timed_mutex mutex_;
  ProcessContext process_;
  std::atomic<bool> has_departed_ = false;
  RecordingId recording_;
  os::ProcessProbe probe_;
  std::unique_ptr<Meter> meter_;
  LayerSearch layers_{context_, *target_};
  std::vector<Sighting::Thread> ended_threads_;  // Those that the meter has not heard of.
  std::vector<std::unique_ptr<ThreadSampler>> threads_;
  std::vector<ThreadSampler*> under_way_;
  std::vector<ThreadSampler*> changed_, served_;
  std::vector<Station*> to_wake_;  // Once the lock is released.
  std::optional<std::chrono::nanoseconds> unexplained_cpu_;
  os::FileDescriptor right_to_stop_;
  Clock::time_point next_upkeep_;
  Clock::time_point next_asyncio_search_;
  Clock::time_point next_loss_of_python_;
  bool has_lost_python_ = false;
  bool has_run_since_asyncio_search_ = false;
  bool leader_has_ended_ = false;
  bool is_paused_ = false;  // By the program, through ITT.
};

}  // namespace pysample::capture
