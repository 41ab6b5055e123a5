#pragma once

#include <memory>
#include <vector>

#include "birth_watch.hpp"
#include "process_sampler.hpp"
#include "pysample/capture/tick_clock.hpp"
#include "tick_budget.hpp"

namespace pysample::capture {

// The work of the capture thread, which must also make this object.
class TickLoop {
 public:
  TickLoop(const Options& options, BatchSink& sink, ReadingSource& readings,
           const std::atomic<Snapshots>& snapshots);

  void add(Arrival arrival);

  // Sleeps until something is due or kWakeSignal comes, and does what there is to do.
  void step();
  // Ends the samples that are under way. Afterwards no thread of the program is held or traced.
  void release_threads();
  // Drops every process, and hands over the last batch.
  void finish();

  // The caller empties it.
  News& news() { return news_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] bool has_own_child_ended() const { return has_own_child_ended_; }

 private:
  void notify(const Notice& notice);
  void note_end_of_own_child();
  void catch_up(Clock::time_point overdue);
  [[nodiscard]] Clock::time_point next_tick() const;
  void follow_wall_clock(Clock::time_point now);
  void take_tick(Clock::time_point now, std::uint32_t skipped);
  void keep_to_budget(std::size_t busy_threads);
  void conclude_tick();
  void collect_readings();
  void hand_over(TickNumber settled_before);

  BatchSink& sink_;
  ReadingSource& readings_;
  const std::atomic<Snapshots>& snapshots_;
  TickContext context_;
  std::vector<std::shared_ptr<ProcessSampler>> processes_;
  Stations stations_{context_.options};  // Its threads use the processes, and so must end first.
  ProcessSampler::Open open_;            // Of all processes, as of the last catch_up.

  std::optional<TickClock> clock_;  // While there is a process to sample.
  std::optional<TickBudget> budget_;
  std::chrono::nanoseconds wall_offset_{};  // The wall clock less the steady clock.
  Clock::time_point next_wall_check_;
  BirthWatch births_;
  TickNumber tick_with_news_ = 0;  // The last one that has found a process to inspect.
  Clock::time_point flushed_;
  bool has_unflushed_ticks_ = false;
  std::uint64_t unreported_missed_ = 0;

  News news_;
  unsigned kinds_noticed_ = 0;
  Counts counts_;
  bool has_own_child_ended_ = false;
};

}  // namespace pysample::capture
