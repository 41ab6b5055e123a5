#include "station.hpp"

#include <pthread.h>

#include <future>
#include <thread>

#include "catch.hpp"

using namespace pysample;
using namespace pysample::capture;
using namespace std::chrono_literals;

namespace {

// Sleeps once before it asks for the station's wait, as a client does that finds its lock taken.
struct BlockingClient final : Station::Client {
  void serve(Station& station, const Station::Event& event) override {
    if (event.alarm_of == 0) return;
    std::this_thread::sleep_for(1ms);
    waits.push_back(station.wait_for_core());
  }

  std::vector<std::optional<std::chrono::nanoseconds>> waits;
};

}  // namespace

TEST_CASE("The wake-up from a lock is not taken for that of an alarm that had rung before") {
  const auto client = std::make_shared<BlockingClient>();
  std::async(std::launch::async, [&] {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, os::kWakeSignal);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    const Options options;
    Station station(options, true);
    station.begin(Station::Task::Stops);
    os::SignalTimer alarm(CLOCK_MONOTONIC, station.thread_id(), os::kWakeSignal, 7);
    for (int ring = 0; ring < 3; ++ring) {
      station.enlist(client, Clock::time_point::max());
      alarm.fire_after(1ns);
      while (::sigpending(&signals) == 0 && sigismember(&signals, os::kWakeSignal) == 0)
        std::this_thread::yield();
      station.sleep_and_serve(Clock::time_point::max());
    }
  }).get();
  REQUIRE(client->waits.size() == 3);
  for (const auto& wait : client->waits) CHECK(judge({true, true, false, wait}) == Proof::TooLate);
}
