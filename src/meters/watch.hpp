#pragma once

#include "pysample/capture/meter.hpp"

namespace pysample::meters {

using capture::Batch, capture::Clock, capture::RecordingId, capture::Sighting, capture::Target,
    capture::TickNumber;

// The first multiple of `step` after `now`. Processes that are read at such times share a wake-up.
inline Clock::time_point next_multiple(Clock::time_point now, Clock::duration step) {
  return now - now.time_since_epoch() % step + step;
}

// Reads one kind of figures of one process, at its own pace and only if the process has run.
class Watch {
 public:
  virtual ~Watch() = default;

  // `has_run` is whether the process has run since the sighting before.
  void update(const Sighting& sighting, bool has_run, Batch& batch) {
    is_behind_ = is_behind_ || has_run;
    if (sighting.is_last) return finish(sighting, batch);
    if (!is_behind_ || sighting.time < next_reading_) return;
    const Plan plan = read(sighting, batch);
    next_reading_ = plan.next_reading;
    is_behind_ = plan.even_if_idle;
  }
  [[nodiscard]] Clock::time_point next_reading() const { return next_reading_; }
  // Whether the next reading is needed even if the process does not run again.
  [[nodiscard]] bool is_behind() const { return is_behind_; }

 protected:
  struct Plan {
    Clock::time_point next_reading;
    bool even_if_idle = false;
  };

 private:
  virtual Plan read(const Sighting& sighting, Batch& batch) = 0;
  virtual void finish(const Sighting& sighting, Batch& batch) = 0;

  Clock::time_point next_reading_;
  bool is_behind_ = true;
};

}  // namespace pysample::meters
