#include "pysample/os/cpu_alarm.hpp"

#include <linux/io_uring.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "catch.hpp"
#include "pysample/os/file_descriptor.hpp"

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

TEST_CASE("An alarm that no tick in user mode has rung is doubted if there is an io_uring") {
  // A child that only sleeps gains no user time. It inherits the ring.
  const auto is_doubted = [](AlarmClock clock) {
    const pid_t child = ::fork();
    if (child == 0) std::_Exit(::raise(SIGSTOP));
    ::waitpid(child, nullptr, WUNTRACED);
    CpuAlarm alarm(child, clock, own_thread_id(), 0);
    alarm.set();
    const bool result = alarm.may_have_rung_in_call();
    alarm.turn_off();
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    return result;
  };
  CHECK_FALSE(is_doubted(AlarmClock::UserAndSystem));
  io_uring_params parameters{};
  const FileDescriptor ring(static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters)));
  if (ring.get() < 0) WARN("io_uring is forbidden here, so a process that has one is not tested.");
  CHECK(is_doubted(AlarmClock::UserAndSystem) == (ring.get() >= 0));
  CHECK_FALSE(is_doubted(AlarmClock::User));
}

TEST_CASE("No alarm can be set on a process that is gone") {
  constexpr pid_t kBeyondAllIds = 1 << 23;
  CHECK(CpuAlarm::open(kBeyondAllIds, AlarmClock::User, own_thread_id(), 0) == nullptr);
}
