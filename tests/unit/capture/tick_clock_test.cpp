#include "pysample/capture/tick_clock.hpp"

#include <array>
#include <map>
#include <set>

#include "catch.hpp"

using pysample::capture::TickClock;
using namespace std::chrono_literals;

namespace {

constexpr TickClock::Time kNow = 1'800'000'000s;

TickClock past_first_tick(TickClock::Time interval, TickClock::Time now) {
  TickClock clock(interval, now);
  clock.advance(now);
  return clock;
}

}  // namespace

TEST_CASE("The first tick is due at once") { CHECK(TickClock(10s, kNow).next() == kNow); }

TEST_CASE("Ticks hold the rate, and a program with the same period gets its true times") {
  TickClock clock = past_first_tick(1ms, kNow);
  std::array<TickClock::Time, 4> weight_by_phase{};
  constexpr int kTicks = 40'000;
  for (int tick = 0; tick < kTicks; ++tick) {
    const auto before = clock.next();
    REQUIRE(clock.advance(before) == 0);
    const auto gap = clock.next() - before;
    REQUIRE((gap >= 500us && gap < 2ms));
    weight_by_phase.at(clock.next() % 1ms / 250us) += gap;
  }
  CHECK((clock.next() - kNow) / 1ms == Approx(kTicks).epsilon(0.01));
  for (const auto weight : weight_by_phase)
    CHECK(weight / 1ms == Approx(kTicks / 4.0).epsilon(0.04));
}

TEST_CASE("Clocks that start at different times, or miss ticks, take the same ticks") {
  std::set<TickClock::Time> ticks;
  for (TickClock early = past_first_tick(10ms, kNow); early.next() < kNow + 60s;
       early.advance(early.next())) {
    ticks.insert(early.next());
  }
  for (auto start = kNow; start < kNow + 30s; start += 777'777us) {
    TickClock late = past_first_tick(10ms, start);
    REQUIRE(late.next() == *ticks.upper_bound(start));
    for (const auto delay : {0ms, 35ms, 9'000ms}) {
      const auto now = late.next() + delay;
      late.advance(now);
      REQUIRE(late.next() == *ticks.upper_bound(now));
    }
  }
}

TEST_CASE("Ticks that come too late are counted, not made up for") {
  for (const auto delay : {100ms, 100'000ms}) {
    TickClock clock = past_first_tick(1ms, kNow);
    const auto now = clock.next() + delay;
    CHECK(clock.advance(now) == Approx(delay / 1ms).epsilon(0.1));
    CHECK(clock.next() > now);
  }
}

TEST_CASE("After the wall clock is set back, the next tick is still near") {
  TickClock clock = past_first_tick(10ms, kNow);
  clock.seek(kNow - 1h);
  CHECK(clock.next() - (kNow - 1h) < 20ms);
}

TEST_CASE("A thinned clock keeps some ticks of each faster one, and counts those it leaves out") {
  const int halvings = GENERATE(range(1, TickClock::kMostHalvings + 1));
  const auto ticks_of = [](int times_halved, TickClock::Time start) {
    TickClock clock(1ms, start, times_halved);
    std::map<TickClock::Time, std::uint32_t> skipped_by_time;
    for (clock.advance(start); clock.next() < kNow + 20s; clock.advance(clock.next()))
      skipped_by_time[clock.next()] = clock.skipped();
    return skipped_by_time;
  };
  const auto all = ticks_of(0, kNow), faster = ticks_of(halvings - 1, kNow);
  const auto thinned = ticks_of(halvings, kNow + 37ms);
  CHECK(static_cast<double>(thinned.size() << halvings) == Approx(20'000).epsilon(0.15));
  for (auto tick = std::next(thinned.begin()); tick != thinned.end(); ++tick) {
    REQUIRE(faster.contains(tick->first));
    REQUIRE(std::distance(all.find(std::prev(tick)->first), all.find(tick->first)) ==
            tick->second + 1);
  }
}

TEST_CASE("Thinned ticks meet a program of their own period in all its phases") {
  TickClock clock(1ms, kNow, 3);
  clock.advance(kNow);
  // Ticks with even gaps would stay in one phase for a long time, so short stretches are tested.
  for (int stretch = 0; stretch < 100; ++stretch) {
    std::set<std::int64_t> phases;
    for (int tick = 0; tick < 40; ++tick, clock.advance(clock.next()))
      phases.insert(clock.next() % 8ms / 2ms);
    REQUIRE(phases.size() == 4);
  }
}

TEST_CASE("A change of the rate moves neither of the two ticks that have been announced") {
  TickClock clock = past_first_tick(1ms, kNow);
  for (int tick = 0; tick < 200; ++tick) {
    const auto after_next = clock.after_next();
    clock.set_halvings(tick % 5);
    clock.advance(clock.next());
    REQUIRE(clock.next() == after_next);
  }
}
