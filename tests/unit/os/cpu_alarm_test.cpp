#include "pysample/os/cpu_alarm.hpp"

#include <pthread.h>
#include <unistd.h>

#include <future>

#include "catch.hpp"

using namespace pysample::os;
using namespace std::chrono_literals;

TEST_CASE("An alarm rings once its process computes, and an earlier wake-up is told apart") {
  const AlarmClock clock = GENERATE(AlarmClock::User, AlarmClock::UserAndSystem);
  auto wakes = std::async(std::launch::async, [clock] {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, kWakeSignal);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    CpuAlarm alarm(::getpid(), clock, own_thread_id(), 42);
    wake(own_thread_id());
    alarm.set();
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    const Wake first = sleep_until(deadline);
    return std::pair(first, sleep_until(deadline));
  });
  while (wakes.wait_for(0s) == std::future_status::timeout) {
  }
  const auto [first, second] = wakes.get();
  CHECK(first.cause == Wake::Cause::Request);
  CHECK(second.cause == Wake::Cause::Timer);
  CHECK(second.label == 42);
}

TEST_CASE("No alarm can be set on a process that is gone") {
  constexpr pid_t kBeyondAllIds = 1 << 23;
  CHECK(CpuAlarm::open(kBeyondAllIds, AlarmClock::User, own_thread_id(), 0) == nullptr);
}
