#pragma once

#include <chrono>
#include <cstdint>

namespace pysample::capture {

// When to sample, as times since the Unix epoch. The ticks depend only on the wall clock and the
// interval, so all ranks on all hosts take them at the same moments without talking to each other.
// The gaps are random and independent, so that a periodic program is met in all its phases, and a
// sample's weight says nothing about the phase.
class TickClock {
 public:
  using Time = std::chrono::nanoseconds;

  // The first tick is due at once, since a user who attaches should not wait for it.
  TickClock(Time interval, Time now) : interval_(interval), next_(now) {}

  [[nodiscard]] Time next() const { return next_; }
  [[nodiscard]] Time after_next() const;

  // Moves on from a tick that was taken at `now`. Returns the number of further ticks that are
  // already overdue. Those are dropped, since a burst of samples would all see the same stacks.
  std::uint64_t advance(Time now);
  // For when the wall clock has been set. The next tick is then the first after `now`.
  void seek(Time now);

 private:
  [[nodiscard]] Time start_of(std::int64_t block) const;
  void step();

  Time interval_;
  Time next_;
  // Summing random gaps from the epoch would take too long, so the sum starts anew in each block of
  // time. `next_` is tick number `index_` of block number `block_`.
  std::int64_t block_ = -1;
  std::int64_t index_ = 0;
};

}  // namespace pysample::capture
