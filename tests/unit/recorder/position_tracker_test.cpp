#include "position_tracker.hpp"

#include "catch.hpp"

using pysample::profile::Position;
using pysample::recorder::PositionTracker;

TEST_CASE("only changes are kept, and a loop that keeps beginning anew is given up") {
  PositionTracker tracker;
  const auto at = [&](std::uint64_t step) {
    return tracker.changes(std::vector<PositionTracker::Reading>{{7, step}});
  };
  CHECK(at(5) == std::vector<Position>{{0, 7, 5, true}});
  CHECK(at(5).empty());
  CHECK(at(900) == std::vector<Position>{{0, 7, 900, false}});
  CHECK(tracker.changes({}) == std::vector<Position>{{0, 7, 0, false}});
  std::vector<Position> last;
  for (std::uint64_t step = 100; step > 80; --step) {
    if (const auto changes = at(step); !changes.empty()) last = changes;
  }
  CHECK(last == std::vector<Position>{{0, 7, 0, true}});
}
