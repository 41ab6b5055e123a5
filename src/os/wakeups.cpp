#include "pysample/os/wakeups.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

// A signal from another process is for the main thread, which passes it on to the program.
void give_to_main_thread(siginfo_t info) {
  info.si_value.sival_int = std::exchange(info.si_pid, ::getpid());
  info.si_code = SI_QUEUE;
  ::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), ::getpid(), info.si_signo, &info);
}

}  // namespace

pid_t own_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

SignalTimer::SignalTimer(clockid_t clock, pid_t thread, int signal, int label) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_int = label;
  event._sigev_un._tid = thread;
  if (::timer_create(clock, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "timer_create");
}

SignalTimer::~SignalTimer() { ::timer_delete(timer_); }

void SignalTimer::fire_after(std::chrono::nanoseconds delay, std::chrono::nanoseconds period) {
  const itimerspec setting{to_timespec(period), to_timespec(delay)};
  ::timer_settime(timer_, 0, &setting, nullptr);
}

void wake(pid_t thread) { ::syscall(SYS_tgkill, ::getpid(), thread, kWakeSignal); }

Wake sleep_until(std::chrono::steady_clock::time_point deadline, bool hears_children) {
  using Clock = std::chrono::steady_clock;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kWakeSignal);
  if (hears_children) sigaddset(&signals, SIGCHLD);
  const timespec time = to_timespec(std::max(deadline - Clock::now(), Clock::duration::zero()));
  siginfo_t info{};
  if (::sigtimedwait(&signals, &info, deadline == Clock::time_point::max() ? nullptr : &time) < 0)
    return {errno == EAGAIN ? Wake::Cause::Deadline : Wake::Cause::Request};
  if (info.si_code == SI_TIMER) return {Wake::Cause::Timer, info.si_value.sival_int};
  if (info.si_signo == SIGCHLD) {
    const bool has_stopped =
        info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED || info.si_code == CLD_CONTINUED;
    return {has_stopped ? Wake::Cause::ChildStopped : Wake::Cause::ChildEnded};
  }
  // The C library reports the signal of `wake` as SI_USER too.
  const bool is_from_process = info.si_code == SI_USER || info.si_code == SI_QUEUE;
  if (is_from_process && info.si_pid != ::getpid()) give_to_main_thread(info);
  return {Wake::Cause::Request};
}

void prefer_prompt_wakeups(std::chrono::nanoseconds slice) {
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
  attributes.runtime_ns = slice.count();
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace pysample::os
