#include "memory_watch.hpp"

namespace pysample::capture {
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
  return now - now.time_since_epoch() % step + step;
}

}  // namespace

void MemoryWatch::look_for_table() {
  if (!context_.options.expects_memory_layer || target_.memory_layer) return;
  os::Memory& memory = target_.space->memory();
  auto layer = MemoryLayer::find(memory, target_.pid_inside);
  // After exec, the table is that of the next program, which gets a watch of its own.
  if (!layer || !target_.runs_same_program(memory)) return;
  target_.memory_layer = std::move(layer);
  context_.has_seen_memory_layer = true;
}

void MemoryWatch::tick() {
  look_for_table();
  if (!target_.memory_layer || context_.tick_time < next_reading_) return;
  const auto changes = static_cast<std::int64_t>(report_changes());
  const Clock::duration usual =
      std::max<Clock::duration>(kLongestUsualReadingGap, changes * kGapForEachChange);
  next_reading_ = next_round_time(
      context_.tick_time,
      std::max<Clock::duration>(std::ssize(reported_) * kGapForEachStack,
                                std::min(usual, (context_.tick_time - start_) / kReadingsOfRun)));
}

void MemoryWatch::finish() {
  look_for_table();
  if (target_.memory_layer) report_changes();
}

std::size_t MemoryWatch::report_changes() {
  const MemoryLayer& layer = *target_.memory_layer;
  RawAllocations reading{&layer, layer.is_complete()};
  reported_.resize(std::max<std::size_t>(reported_.size(), layer.stack_count()));
  for (std::uint32_t stack = 0; stack < reported_.size(); ++stack) {
    const profile::Allocated now = layer.counts(stack);
    if (now != reported_[stack])
      reading.changes.emplace_back(stack, now - std::exchange(reported_[stack], now));
  }
  const std::size_t count = reading.changes.size();
  if (count > 0) context_.batch.readings.push_back({context_.tick, &target_, std::move(reading)});
  return count;
}

}  // namespace pysample::capture
