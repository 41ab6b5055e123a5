#include "pysample/capture/tick_clock.hpp"

namespace pysample::capture {
namespace {

// Long blocks keep the gaps independent, since only a block's last gap is not. Short blocks make
// `seek` quick, since it steps through a block from the start.
constexpr std::int64_t kIntervalsPerBlock = 256;

// A number below `limit` that looks random. The standard library's distributions differ between
// builds, and all hosts must agree.
TickClock::Time random_below(TickClock::Time limit, std::int64_t block, std::int64_t index) {
  // Odd multipliers, with shifts that bring the well-mixed high bits down.
  auto bits = static_cast<std::uint64_t>(block) * 4 * kIntervalsPerBlock + index;
  for (int round = 0; round < 3; ++round) {
    bits *= 0x9E3779B97F4A7C15;
    bits ^= bits >> 29;
  }
  return TickClock::Time(bits % static_cast<std::uint64_t>(limit.count()));
}

}  // namespace

TickClock::Time TickClock::start_of(std::int64_t block) const {
  return block * kIntervalsPerBlock * interval_ + random_below(interval_, block, 0);
}

void TickClock::step() {
  next_ += interval_ / 2 + random_below(interval_, block_, ++index_);
  if (const Time next_block = start_of(block_ + 1); next_ + interval_ / 2 > next_block) {
    next_ = next_block;
    ++block_;
    index_ = 0;
  }
}

TickClock::Time TickClock::after_next() const {
  TickClock later = *this;
  later.advance(next_);
  return later.next_;
}

void TickClock::seek(Time now) {
  block_ = now / (kIntervalsPerBlock * interval_);
  if (start_of(block_) > now) --block_;
  index_ = 0;
  for (next_ = start_of(block_); next_ <= now;) step();
}

std::uint64_t TickClock::advance(Time now) {
  if (const auto late_by = (now - next_) / interval_; block_ < 0 || late_by > kIntervalsPerBlock) {
    seek(now);
    return static_cast<std::uint64_t>(late_by);
  }
  std::uint64_t missed = 0;
  for (step(); next_ <= now; step()) ++missed;
  return missed;
}

}  // namespace pysample::capture
