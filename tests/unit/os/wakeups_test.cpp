#include "pysample/os/wakeups.hpp"

#include <pthread.h>

#include <future>
#include <thread>

#include "catch.hpp"

using namespace pysample::os;
using namespace std::chrono_literals;

TEST_CASE("A wake-up is not lost behind a timer that fired while its thread was busy") {
  auto is_woken = std::async(std::launch::async, [] {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, kWakeSignal);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    Wakeups wakeups;
    // The first wait ends early, and leaves the timer set.
    wake(own_thread_id());
    wakeups.wait_until(Wakeups::Clock::now() + 20ms);
    std::this_thread::sleep_for(30ms);
    wake(own_thread_id());
    return wakeups.wait_until(Wakeups::Clock::now() + 5s);
  });
  CHECK(is_woken.get());
}
