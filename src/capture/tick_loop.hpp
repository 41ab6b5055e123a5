#pragma once

#include <memory>
#include <vector>

#include "gpu_watch.hpp"
#include "process_sampler.hpp"
#include "pysample/capture/tick_clock.hpp"

namespace pysample::capture {

// The work of the capture thread.
class TickLoop {
 public:
  // While a Turn exists, the thread that made it is the capture thread. `add`, `step` and
  // `release_threads` may be called only then.
  class Turn {
   public:
    Turn(TickLoop& loop, os::Tracer& tracer);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { loop_.stopper_.reset(); }

   private:
    TickLoop& loop_;
  };

  // `gpus` may be null.
  TickLoop(const Options& options, BatchSink& sink, const std::atomic<Snapshots>& snapshots,
           GpuWatch* gpus);

  void add(std::shared_ptr<Target> target, RecordingId recording);

  // Sleeps until something is due or kWakeSignal comes, and does what there is to do.
  void step();
  // Whether a request to stop was withdrawn. The thread then stays seized by ptrace until the
  // capture thread ends.
  [[nodiscard]] bool needs_new_thread() const { return stopper_->tracer.has_withdrawn(); }
  // Ends the samples that are under way. The capture thread must end next.
  void release_threads();
  // Drops every process, and hands over the last batch.
  void finish();

  // The caller empties it.
  News& news() { return news_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] bool has_own_child_ended() const { return has_own_child_ended_; }

 private:
  void notify(const Notice& notice);
  void wait_and_serve(Clock::time_point latest);
  bool collect_stops();
  [[nodiscard]] TickNumber settled_before() const;
  [[nodiscard]] Clock::time_point next_tick() const;
  void follow_wall_clock(Clock::time_point now);
  void take_tick(Clock::time_point now);
  void conclude_tick();
  void tell_gpu_watch() const;
  void hand_over();

  BatchSink& sink_;
  GpuWatch* gpus_;
  const std::atomic<Snapshots>& snapshots_;
  std::optional<Stopper> stopper_;
  TickContext context_;
  SharedUsage shared_usage_;
  std::vector<std::unique_ptr<ProcessSampler>> processes_;

  std::optional<TickClock> clock_;          // While there is a process to sample.
  std::chrono::nanoseconds wall_offset_{};  // The wall clock less the steady clock.
  Clock::time_point next_wall_check_;
  Clock::time_point next_child_search_;
  Clock::time_point flushed_;
  bool is_tick_open_ = false;
  std::uint64_t unreported_missed_ = 0;

  News news_;
  unsigned kinds_noticed_ = 0;
  Counts counts_;
  bool has_own_child_ended_ = false;
};

}  // namespace pysample::capture
