#include "tick_budget.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "pysample/capture/tick_clock.hpp"

namespace pysample::capture {
namespace {

// The rest of the 4% is left for work that comes in bursts, such as reading a library's symbols.
constexpr double kSteadyShare = 0.035;
// A span is long enough to even out the cost of single ticks.
constexpr std::chrono::milliseconds kShortestSpan{250};
constexpr std::size_t kLeastTicksOfSpan = 6;
// Fewer samples than this say little of a short run, and cost little in a long one.
constexpr std::size_t kTicksBeforeThinning = 64;
// The rate is reviewed less often as it falls, so one costly phase must not take it very far down.
constexpr int kMostHalvingsAtOnce = 3;
// A program with a helper thread that wakes now and then does not count as crowded.
constexpr double kLeastCrowding = 1.5;

// How many halvings bring `load` down to 1.
int halvings_for(double load) {
  return load <= 1 ? 0 : static_cast<int>(std::ceil(std::log2(load)));
}

}  // namespace

TickBudget::TickBudget(double cores)
    : cores_(cores),
      least_halvings_(std::clamp(std::ilogb(1 / cores), 0, TickClock::kMostHalvings)) {}

bool TickBudget::count_tick(Clock::time_point now, std::size_t busy_threads) {
  busy_threads_ += busy_threads;
  ++ticks_;
  ++all_ticks_;
  const bool is_first = span_start_ == Clock::time_point();
  return is_first || (ticks_ >= kLeastTicksOfSpan && now - span_start_ >= kShortestSpan);
}

void TickBudget::review(Clock::time_point now, std::chrono::nanoseconds own_cpu) {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point start = std::exchange(span_start_, now);
  const Seconds used = own_cpu - std::exchange(cpu_at_start_, own_cpu);
  const double crowding = static_cast<double>(std::exchange(busy_threads_, 0)) /
                          static_cast<double>(std::exchange(ticks_, 0)) / cores_;
  if (start == Clock::time_point()) return;
  std::shift_right(loads_.begin(), loads_.end(), 1);
  loads_.front() = used / Seconds(now - start) / (kSteadyShare * cores_);
  ++spans_at_rate_;

  // One or two costly spans are a burst, as at start-up, which fewer ticks would not prevent.
  const double lasting_load = spans_at_rate_ >= 3 ? std::min({loads_[0], loads_[1], loads_[2]}) : 0;
  int wanted = halvings_ + std::min(halvings_for(lasting_load), kMostHalvingsAtOnce);
  const double load_at_twice_the_rate =
      2 * std::reduce(loads_.begin(), loads_.end()) / static_cast<double>(loads_.size());
  if (wanted == halvings_ && spans_at_rate_ >= loads_.size() && load_at_twice_the_rate < 1)
    --wanted;
  // Some costs do not fall with the rate. They must not be able to take all samples away.
  const int most = crowding < kLeastCrowding || all_ticks_ < kTicksBeforeThinning
                       ? 0
                       : halvings_for(2 * crowding);
  wanted = std::max(std::min({wanted, most, TickClock::kMostHalvings}), least_halvings_);
  if (std::exchange(halvings_, wanted) != wanted) spans_at_rate_ = 0;
}

}  // namespace pysample::capture
