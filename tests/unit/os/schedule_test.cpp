#include "pysample/os/schedule.hpp"

#include "catch.hpp"

namespace {

using namespace std::chrono_literals;

struct EstimatedThread {
  pysample::os::ScheduleEstimate estimate;
  pysample::os::ScheduleEstimate::Reading reading{.is_runnable = true};
  const pysample::os::Schedule first = estimate.update(reading);

  pysample::os::Schedule after(std::chrono::milliseconds wall, std::chrono::milliseconds cpu) {
    reading.time += wall;
    reading.on_cpu += cpu;
    return estimate.update(reading);
  }
};

}  // namespace

TEST_CASE_METHOD(EstimatedThread, "A runnable thread without CPU time is waiting") {
  CHECK(after(1000ms, 250ms).waiting == 730ms);
}

TEST_CASE_METHOD(EstimatedThread, "Coarse CPU times and sleeps are not taken for waits") {
  after(9ms, 0ms);
  after(9ms, 0ms);
  after(2ms, 20ms);
  reading.sleeps += 2;
  after(1000ms, 0ms);
  reading.is_runnable = false;
  CHECK(after(1000ms, 0ms).waiting == 0ms);
}

TEST_CASE_METHOD(EstimatedThread, "The slices change whenever the thread may have begun to run") {
  CHECK(after(1ms, 0ms).slices == first.slices);
  SECTION("It was preempted") { ++reading.preemptions; }
  SECTION("It has moved") { reading.core = 1; }
  SECTION("The reader has left its core") { reading.readers_core = 1; }
  SECTION("It has slept and woken") { ++reading.sleeps; }
  CHECK(after(1ms, 0ms).slices != first.slices);
}
