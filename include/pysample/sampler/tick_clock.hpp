#pragma once

#include <chrono>
#include <cstdint>
#include <random>

namespace pysample::sampler {

// When to sample. The gaps are random and independent, so that a periodic program is met in all
// its phases, and a sample's weight says nothing about the phase.
class TickClock {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  TickClock(std::chrono::nanoseconds interval, TimePoint first, std::uint32_t seed)
      : interval_(interval), next_(first), random_(seed) {}

  [[nodiscard]] TimePoint next() const { return next_; }

  // Moves on from a tick that was taken at `now`. Returns how many ticks it is too late for: they
  // are dropped, since a burst of samples would all see the same thing.
  std::uint64_t advance(TimePoint now) {
    const auto missed = now > next_ ? (now - next_) / interval_ : 0;
    std::uniform_int_distribution<std::int64_t> gap(interval_.count() / 2,
                                                    interval_.count() * 3 / 2);
    next_ += missed * interval_ + std::chrono::nanoseconds(gap(random_));
    if (next_ > now) return static_cast<std::uint64_t>(missed);
    next_ += interval_;
    return static_cast<std::uint64_t>(missed) + 1;
  }

 private:
  std::chrono::nanoseconds interval_;
  TimePoint next_;
  std::minstd_rand random_;
};

}  // namespace pysample::sampler
