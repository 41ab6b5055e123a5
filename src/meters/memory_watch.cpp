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

}  // namespace

Watch::Plan MemoryWatch::read(const Sighting& sighting, Batch& batch) {
  const auto changes = static_cast<std::int64_t>(report_changes(sighting.tick, batch));
  const Clock::duration usual =
      std::max<Clock::duration>(kLongestUsualReadingGap, changes * kGapForEachChange);
  return {next_round_time(
      sighting.time,
      std::max<Clock::duration>(std::ssize(reported_) * kGapForEachStack,
                                std::min(usual, (sighting.time - start_) / kReadingsOfRun)))};
}

void MemoryWatch::finish(const Sighting& sighting, Batch& batch) {
  report_changes(sighting.tick, batch);
}

std::size_t MemoryWatch::report_changes(TickNumber tick, Batch& batch) {
  capture::RawAllocations reading{&layer_, layer_.is_complete()};
  reported_.resize(std::max<std::size_t>(reported_.size(), layer_.stack_count()));
  for (std::uint32_t stack = 0; stack < reported_.size(); ++stack) {
    const profile::Allocated now = layer_.counts(stack);
    if (now != reported_[stack])
      reading.changes.emplace_back(stack, now - std::exchange(reported_[stack], now));
  }
  const std::size_t count = reading.changes.size();
  if (count > 0) batch.readings.push_back({tick, &target_, std::move(reading)});
  return count;
}

}  // namespace pysample::meters
