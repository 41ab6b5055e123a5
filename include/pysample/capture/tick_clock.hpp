#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace pysample::capture {

// When to sample, as times since the Unix epoch. The ticks depend only on the wall clock and the
// interval, so all ranks on all hosts take them at the same moments without talking to each other.
// The gaps are random and independent, so that a periodic program is met in all its phases, and a
// sample's weight says nothing about the phase.
//
// The ticks can be thinned by halving their rate. Each halving keeps a fixed half of the ticks that
// the one before has kept, so ranks with different rates still meet at the ticks of the slowest.
class TickClock {
 public:
  using Time = std::chrono::nanoseconds;

  static constexpr int kMostHalvings = 6;

  // The first tick is due at once, since a user who attaches should not wait for it.
  TickClock(Time interval, Time now, int halvings = 0)
      : interval_(interval), next_(now), halvings_(halvings), wanted_halvings_(halvings) {}

  [[nodiscard]] Time next() const { return next_; }
  [[nodiscard]] Time after_next() const;
  // How many ticks of the full rate are left out just before `next`.
  [[nodiscard]] std::uint32_t skipped() const { return skipped_; }
  // This moves neither `next` nor `after_next`, for which snapshots may have been ordered.
  void set_halvings(int halvings) { wanted_halvings_ = halvings; }

  // Moves on from a tick that was taken at `now`. Returns the number of further ticks that are
  // already overdue. Those are dropped, since a burst of samples would all see the same stacks.
  std::uint64_t advance(Time now);
  // For when the wall clock has been set. The next tick is then the first after `now`.
  void seek(Time now);

 private:
  [[nodiscard]] Time start_of(std::int64_t block) const;
  void begin_block(std::int64_t block);
  // Both move on by one tick. The first returns how many halvings keep that tick.
  int step_at_full_rate();
  void step();

  Time interval_;
  Time next_;
  // Summing random gaps from the epoch would take too long, so the sum starts anew in each block of
  // time. `next_` is tick number `index_` of block number `block_`.
  std::int64_t block_ = -1;
  std::int64_t index_ = 0;
  // For each halving: how many of the ticks that come to it, it drops before it keeps one.
  std::array<int, kMostHalvings> drops_left_{};
  int halvings_, wanted_halvings_;
  std::uint32_t skipped_ = 0;
};

}  // namespace pysample::capture
