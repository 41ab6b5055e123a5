#pragma once

#include <memory>
#include <vector>

#include "live_thread.hpp"
#include "memory_watch.hpp"
#include "mpi_watch.hpp"
#include "pysample/capture/sampler.hpp"
#include "thread_sampler.hpp"
#include "usage_watch.hpp"

namespace pysample::capture {

// Keeps the list of one process's threads, and finds at each tick those that need a new sample.
class ProcessSampler {
 public:
  ProcessSampler(TickContext& context, std::optional<Stopper>& stopper, SharedUsage& shared_usage,
                 std::shared_ptr<Target> target, RecordingId recording);
  ProcessSampler(const ProcessSampler&) = delete;
  ProcessSampler& operator=(const ProcessSampler&) = delete;
  ~ProcessSampler();

  // `collect_stops` is called between threads, so that a stopped thread does not wait while the
  // other threads are sampled.
  void tick(const std::function<void()>& collect_stops);
  // False if the thread is not one that this process waits for.
  bool take_stop(os::StoppedThread& stop);
  // Goes on with each sample that is under way, as TimeIsUp if its deadline has passed, or else as
  // Woken.
  void resume_samples();
  // Ends the samples that are under way, with whatever can be read without waiting.
  void cancel_samples();

  [[nodiscard]] Clock::time_point next_deadline() const;
  // The earliest tick whose sample is still to come, or else the next tick.
  [[nodiscard]] TickNumber settled_before() const;
  void find_children(std::vector<News::Child>& children);

  [[nodiscard]] bool has_departed() const { return process_.has_departed; }
  [[nodiscard]] std::size_t thread_count() const { return threads_.size(); }
  [[nodiscard]] pid_t pid() const { return target_->pid; }
  [[nodiscard]] RecordingId recording() const { return recording_; }

 private:
  void lock_right_to_stop();
  void retire_old_names();
  void look_for_asyncio();
  void find_changed_threads();
  void check_dormant_threads();
  void check_for_change(ThreadSampler& thread);
  bool remove_ended_threads();
  void update_thread_list();
  void note_progress(ThreadSampler& thread);
  void report_pause(const ThreadSampler& thread, TickNumber tick);

  TickContext& context_;
  std::optional<Stopper>& stopper_;
  std::shared_ptr<Target> target_;
  ProcessContext process_{*target_};
  RecordingId recording_;
  os::ProcessProbe probe_;
  UsageWatch usage_;
  MpiWatch mpi_{context_, *target_};
  MemoryWatch memory_{context_, *target_};
  std::vector<std::unique_ptr<ThreadSampler>> threads_;
  std::vector<ThreadSampler*> under_way_;
  std::vector<ThreadSampler*> changed_;
  std::optional<std::chrono::nanoseconds> unexplained_cpu_;
  os::FileDescriptor right_to_stop_;
  Clock::time_point next_upkeep_;
  Clock::time_point next_asyncio_search_;
  Clock::time_point next_count_;
  bool leader_has_ended_ = false;
  bool is_paused_ = false;  // By the program, through ITT.
};

}  // namespace pysample::capture
