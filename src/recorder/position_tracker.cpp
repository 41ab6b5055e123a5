#include "position_tracker.hpp"

#include <utility>

namespace pysample::recorder {

std::vector<profile::Position> PositionTracker::changes(std::span<const Reading> readings) {
  // A program may name its tasks by their numbers.
  constexpr std::size_t kMaxKnown = 512;
  std::vector<profile::Position> found;
  for (Known& known : known_) {
    const bool has_ended =
        known.is_open && std::ranges::count(readings, known.latest.frame, &Reading::frame) == 0;
    if (has_ended) found.push_back({.frame = known.latest.frame});
    known.is_open = known.is_open && !has_ended;
  }
  for (auto reading = readings.begin(); reading != readings.end(); ++reading) {
    // In a recursion, the outermost counts.
    if (std::ranges::count(readings.begin(), reading, reading->frame, &Reading::frame) > 0)
      continue;
    auto known = std::ranges::find(known_, reading->frame,
                                   [](const Known& other) { return other.latest.frame; });
    if (known == known_.end() && known_.size() == kMaxKnown) continue;
    if (known == known_.end())
      known = known_.insert(known, Known{.latest = {.frame = reading->frame}});
    if (known->is_too_short()) continue;
    const Reading before = std::exchange(known->latest, *reading);
    const bool was_open = std::exchange(known->is_open, true);
    const bool begins_run = !reading->is_task && (!was_open || reading->run != before.run ||
                                                  reading->step < before.step);
    known->runs += begins_run ? 1 : 0;
    ++known->readings;
    if (known->is_too_short()) {
      known->is_open = false;
      found.push_back({.frame = reading->frame, .begins_run = true});
    } else if (begins_run || !was_open || reading->step != before.step) {
      found.push_back({0, reading->frame, reading->step, begins_run});
    }
  }
  return found;
}

}  // namespace pysample::recorder
