#pragma once

#include <memory>

#include "thread_reader.hpp"
#include "thread_stopper.hpp"

namespace pysample::capture {

// Takes the samples of one thread, by carrying out what `decide` says. `station` is always the one
// that the caller runs on.
class ThreadSampler {
 public:
  ThreadSampler(ThreadIds ids, std::unique_ptr<ThreadControl> control, ProcessContext& process)
      : ids_(ids), control_(std::move(control)), process_(process) {}

  // At a tick: whether the thread needs a new sample. One that has not run keeps its last.
  bool check_for_change(Station& station);
  void begin_sample(Station& station);
  // For Woken, Overdue, AlarmRang and Gone.
  void observe(Observation observation, Station& station);
  // `release` lets the thread go, as soon as its stack has been copied.
  void take_stop(const std::optional<os::ThreadContext>& stopped,
                 const std::function<void()>& release, Station& station);

  [[nodiscard]] bool has_ended() const { return sample_.phase == SampleState::Phase::Ended; }
  [[nodiscard]] const SampleState& sample() const { return sample_; }
  // The one that goes on with the sample that is under way.
  [[nodiscard]] Station* station() const { return station_; }
  // The earliest tick of the sample that is under way, and when that was.
  [[nodiscard]] std::pair<TickNumber, Clock::time_point> open_since() const;
  [[nodiscard]] const ThreadIds& ids() const { return ids_; }
  [[nodiscard]] const os::Schedule& schedule() const { return activity_.schedule(); }
  ThreadActivity& activity() { return activity_; }
  ThreadReader& reader() { return reader_; }
  [[nodiscard]] bool is_blocked() { return control_->blocked_at().has_value(); }

 private:
  struct TimedSnapshot {
    TickNumber tick = 0;
    Clock::time_point time;
    std::chrono::nanoseconds waiting{};  // Of the thread's schedule, when it was asked for.
  };

  void run(Observation observation, Station& station);
  std::optional<Observation> perform(Action action, Station& station);
  Observation look(Action action, Station& station);
  Observation go_on_at(Station* station);
  Observation collect_snapshot(Station& station);
  Observation request_timed_snapshot(Station& station);
  Observation collect_timed_snapshot(Station& station);

  const ThreadIds ids_;
  const std::unique_ptr<ThreadControl> control_;
  ProcessContext& process_;
  ThreadActivity activity_{*control_, process_};
  ThreadReport report_{ids_, *control_, process_};
  ThreadReader reader_{ids_, *control_, process_, activity_, report_};
  ThreadStopper stopper_{ids_, *control_, process_, activity_};

  SampleState sample_;  // The sample under way, or else the latest.
  Station* station_ = nullptr;
  bool is_schedule_fresh_ = false;
  bool awaits_snapshot_ = false;
  TimedSnapshot timed_;
  std::function<Observation()> read_stopped_;  // Set during a stop.
};

}  // namespace pysample::capture
