#include "watch.hpp"

#include "catch.hpp"

namespace pysample::meters {
namespace {

class CountingWatch final : public Watch {
 public:
  void see(int milliseconds, bool has_run, bool is_last = false) {
    Batch batch;
    const Clock::time_point time{std::chrono::milliseconds(milliseconds)};
    update({.time = time, .is_last = is_last}, has_run, batch);
  }

  int readings = 0, finishes = 0;

 private:
  Plan read(const Sighting& sighting, Batch& /*batch*/) override {
    ++readings;
    return {next_multiple(sighting.time, std::chrono::milliseconds(100))};
  }
  void finish(const Sighting& /*sighting*/, Batch& /*batch*/) override { ++finishes; }
};

TEST_CASE("An idle process is read once, and at its end") {
  CountingWatch watch;
  for (const int time : {0, 100, 200}) watch.see(time, false);
  CHECK((watch.readings == 1 && !watch.is_behind()));
  watch.see(210, false, true);
  CHECK(watch.finishes == 1);
}

TEST_CASE("What a process did before a reading was due is read although it sleeps by then") {
  CountingWatch watch;
  watch.see(30, true);
  watch.see(60, true);
  CHECK((watch.readings == 1 && watch.is_behind()));
  watch.see(100, false);
  CHECK((watch.readings == 2 && !watch.is_behind()));
}

}  // namespace
}  // namespace pysample::meters
