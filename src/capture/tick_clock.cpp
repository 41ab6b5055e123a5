#include "pysample/capture/tick_clock.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

// Long blocks keep the gaps independent, since only a block's last gap is not. Short blocks make
// `seek` quick, since it steps through a block from the start.
constexpr std::int64_t kIntervalsPerBlock = 256;

// Bits that look random. The standard library's distributions differ between builds, and all hosts
// must agree.
std::uint64_t random_bits(std::int64_t block, std::int64_t index) {
  // Odd multipliers, with shifts that bring the well-mixed high bits down.
  auto bits = static_cast<std::uint64_t>(block) * 4 * kIntervalsPerBlock + index;
  for (int round = 0; round < 3; ++round) {
    bits *= 0x9E3779B97F4A7C15;
    bits ^= bits >> 29;
  }
  return bits;
}

TickClock::Time random_below(TickClock::Time limit, std::int64_t block, std::int64_t index) {
  return TickClock::Time(random_bits(block, index) % static_cast<std::uint64_t>(limit.count()));
}

// Dropping every other tick would make the gaps more even with each halving, and the ticks could
// then fall into step with a loop. With these counts they stay about as uneven as at the full rate.
int random_drops(std::int64_t block, std::int64_t index, int halving) {
  constexpr std::array kDrops{0, 1, 1, 1, 1, 1, 1, 2};
  return kDrops[(random_bits(~block, index) >> (3 * halving)) % kDrops.size()];
}

}  // namespace

TickClock::Time TickClock::start_of(std::int64_t block) const {
  return block * kIntervalsPerBlock * interval_ + random_below(interval_, block, 0);
}

void TickClock::begin_block(std::int64_t block) {
  block_ = block;
  index_ = 0;
  next_ = start_of(block);
  for (int halving = 0; halving < kMostHalvings; ++halving)
    drops_left_[halving] = random_drops(block_, index_, halving);
}

int TickClock::step_at_full_rate() {
  next_ += interval_ / 2 + random_below(interval_, block_, ++index_);
  if (next_ + interval_ / 2 > start_of(block_ + 1)) {
    begin_block(block_ + 1);
    return kMostHalvings;
  }
  int halving = 0;
  for (; halving < kMostHalvings && drops_left_[halving]-- == 0; ++halving)
    drops_left_[halving] = random_drops(block_, index_, halving);
  return halving;
}

void TickClock::step() {
  for (skipped_ = 0; step_at_full_rate() < halvings_;) ++skipped_;
}

TickClock::Time TickClock::after_next() const {
  TickClock later = *this;
  later.advance(next_);
  return later.next_;
}

void TickClock::seek(Time now) {
  const std::int64_t block = now / (kIntervalsPerBlock * interval_);
  begin_block(start_of(block) > now ? block - 1 : block);
  while (next_ <= now) step();
  // The ticks that were left out before `now` belong to no sample.
  skipped_ = std::min(skipped_, static_cast<std::uint32_t>((next_ - now) / interval_));
}

std::uint64_t TickClock::advance(Time now) {
  std::uint64_t missed = 0;
  if (const auto late_by = (now - next_) / interval_; block_ < 0 || late_by > kIntervalsPerBlock) {
    seek(now);
    missed = static_cast<std::uint64_t>(late_by) >> halvings_;
  } else {
    for (step(); next_ <= now; step()) ++missed;
  }
  halvings_ = wanted_halvings_;
  return missed;
}

}  // namespace pysample::capture
