#include "pysample/os/wakeups.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// The shortest time slice that the kernel lets a thread ask for.
constexpr std::chrono::nanoseconds kShortestSlice = 100us;

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

pid_t own_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

SignalTimer::SignalTimer(pid_t thread, int signal) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event._sigev_un._tid = thread;
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "timer_create");
}

SignalTimer::~SignalTimer() { ::timer_delete(timer_); }

void SignalTimer::fire_at(std::chrono::steady_clock::time_point time) {
  const itimerspec once{{}, to_timespec(time.time_since_epoch())};
  ::timer_settime(timer_, TIMER_ABSTIME, &once, nullptr);
}

void SignalTimer::repeat(std::chrono::nanoseconds delay, std::chrono::nanoseconds period) {
  const itimerspec repeating{to_timespec(period), to_timespec(delay)};
  ::timer_settime(timer_, 0, &repeating, nullptr);
}

void wake(pid_t thread) { ::syscall(SYS_tgkill, ::getpid(), thread, kWakeSignal); }

bool Wakeups::wait_until(Clock::time_point deadline) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kWakeSignal);
  siginfo_t info{};
  const auto now = Clock::now();
  // A timer that fired while this thread was busy has left a signal, into which a wake-up may have
  // merged. Setting the timer again would discard both.
  if (!timer_deadline_ || now < *timer_deadline_) {
    if (now >= deadline) return false;
    if (std::exchange(timer_deadline_, deadline) != deadline) timer_.fire_at(deadline);
    if (::sigwaitinfo(&signals, &info) < 0 || info.si_code != SI_TIMER) return true;
    timer_deadline_.reset();
    return false;
  }
  const timespec at_once{};
  ::sigtimedwait(&signals, nullptr, &at_once);
  timer_deadline_.reset();
  return true;
}

void prefer_prompt_wakeups() {
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  // From Linux 6.12, a thread that asks for short slices preempts others. Older kernels ignore it.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER) {
    return;
  }
  attributes.runtime_ns = kShortestSlice.count();
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace pysample::os
