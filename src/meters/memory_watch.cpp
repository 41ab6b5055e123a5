#include "memory_watch.hpp"

#include <utility>

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

// The table has the exact peak and totals whenever it is read. The readings in between only show
// how the memory grew, and keep the counts if pysample is killed along with the program.
constexpr auto kShortestReadingGap = 20ms;
constexpr auto kLongestUsualReadingGap = 1s;
constexpr int kReadingsOfRun = 128;
// These keep the reading of a large table to 1 or 2% of a core, and a long recording's growth to
// a few KB a second.
constexpr auto kGapForEachStack = 2us;
constexpr auto kGapForEachChange = 5ms;

// At most `gap` from now, unless that is below the shortest gap. Workers are read at the same round
// times, so that memory which one frees and another then takes is not seen in both.
Clock::time_point next_round_time(Clock::time_point now, Clock::duration gap) {
  Clock::duration step = kShortestReadingGap;
  while (2 * step <= gap) step *= 2;
  return next_multiple(now, step);
}

// What the table has gained since `reported`, which is brought up to date.
profile::AllocationReading changes_in(const std::optional<capture::MemoryLayer>& layer,
                                      std::vector<profile::Allocated>& reported) {
  profile::AllocationReading reading{.is_complete = layer && layer->is_complete()};
  if (!layer) return reading;
  reported.resize(std::max<std::size_t>(reported.size(), layer->stack_count()));
  for (std::uint32_t stack = 0; stack < reported.size(); ++stack) {
    const profile::Allocated now = layer->counts(stack);
    if (now != reported[stack])
      reading.changes.emplace_back(stack, now - std::exchange(reported[stack], now));
  }
  return reading;
}

}  // namespace

Watch::Plan MemoryWatch::read(const Sighting& sighting, Batch& batch) {
  const Clock::time_point now = sighting.time;
  if (now >= next_full_reading_ || (now >= earliest_reading_ && own_allocators_.is_due(now))) {
    const auto changes = static_cast<std::int64_t>(report_changes(sighting, batch));
    const Clock::duration least = std::ssize(reported_) * kGapForEachStack;
    const Clock::duration usual =
        std::max<Clock::duration>(kLongestUsualReadingGap, changes * kGapForEachChange);
    earliest_reading_ = now + least;
    next_full_reading_ =
        next_round_time(now, std::max(least, std::min(usual, (now - start_) / kReadingsOfRun)));
  }
  return {std::min(next_full_reading_, own_allocators_.next_check(now))};
}

void MemoryWatch::finish(const Sighting& sighting, Batch& batch) {
  report_changes(sighting, batch);
}

std::size_t MemoryWatch::report_changes(const Sighting& sighting, Batch& batch) {
  const auto layer = table_->open();
  profile::AllocationReading reading = changes_in(layer, reported_);
  if (layer && !sighting.is_last) {
    reading.own_allocators = own_allocators_.measure(layer->reservations(), sighting.time);
    // As the counts do, these stay as they were before Python freed all its modules.
    if (layer->has_ended()) reading.own_allocators.clear();
  }
  const std::size_t count = reading.changes.size();
  const bool is_new_loss = !reading.is_complete && !std::exchange(has_reported_loss_, true);
  if (count > 0 || is_new_loss || !reading.own_allocators.empty())
    batch.readings.push_back(
        {sighting.tick, &target_, capture::RawAllocations{table_, false, std::move(reading)}});
  report_unseen(sighting.tick, batch);
  return count;
}

void MemoryWatch::report_unseen(TickNumber tick, Batch& batch) {
  for (const auto& [table, is_child] : tables_.take_unseen(target_.pid_inside)) {
    const UnseenProcesses rule = rule_();
    if (rule == UnseenProcesses::LeaveOut) continue;
    std::vector<profile::Allocated> nothing;
    const bool counts = is_child || rule == UnseenProcesses::CountAll;
    batch.readings.push_back(
        {tick, &target_,
         capture::RawAllocations{table, true,
                                 changes_in(counts ? table->open() : std::nullopt, nothing)}});
  }
}

}  // namespace pysample::meters
