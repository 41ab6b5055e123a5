#include "pysample/os/tracer.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// Longer than a turn of a crowded run queue. A thread in disk wait may take for ever.
constexpr auto kReleasePatience = 100ms;

// Peeks, so that a signal that the thread stopped for is still delivered if we die holding it.
siginfo_t peek(idtype_t kind, pid_t id, int flags) {
  siginfo_t info{};
  if (::waitid(kind, static_cast<id_t>(id), &info, flags | WEXITED | WNOHANG | WNOWAIT) != 0) {
    info.si_pid = -1;
  }
  return info;
}

bool has_ended(const siginfo_t& info) {
  return info.si_pid > 0 &&
         (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

}  // namespace

StoppedThread::StoppedThread(pid_t tid, int signal)
    : tid_(tid), signal_(signal), context_(read_context_and_restart_call(tid)) {}

StoppedThread::StoppedThread(StoppedThread&& other) noexcept
    : tid_(other.tid_),
      signal_(other.signal_),
      held_(std::exchange(other.held_, false)),
      context_(other.context_) {}

void StoppedThread::release() {
  if (!std::exchange(held_, false)) return;
  ::ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_));
}

Tracer::Request Tracer::request_stop(pid_t tid) {
  if (::ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
    return errno == ESRCH ? Request::Gone : Request::Refused;
  }
  awaited_.push_back(tid);
  ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  return Request::Sent;
}

bool Tracer::awaits(pid_t tid) const {
  return std::find(awaited_.begin(), awaited_.end(), tid) != awaited_.end();
}

std::optional<StoppedThread> Tracer::take_stop() {
  for (;;) {
    // Any tracee of this thread, since one that calls exec takes over its leader's id.
    siginfo_t info = peek(P_ALL, 0, WSTOPPED | __WALL | __WNOTHREAD);
    if (info.si_pid < 0) awaited_.clear();
    if (info.si_pid <= 0) return std::nullopt;
    const pid_t tid = info.si_pid;
    std::erase(awaited_, tid);
    if (!has_ended(info)) {
      const bool for_signal = info.si_status >> 8 == 0;
      return StoppedThread(tid, for_signal ? info.si_status : 0);
    }
    // Its zombie hides all other events, but the recording ends with it.
    if (tid == own_child_) return std::nullopt;
    // Until its tracer has seen it die, its real parent cannot.
    ::waitid(P_PID, static_cast<id_t>(tid), &info, WEXITED | WNOHANG | __WALL);
  }
}

bool Tracer::wait_until(Clock::time_point deadline) {
  const auto left = std::max<std::chrono::nanoseconds>(deadline - Clock::now(), 0ns);
  const timespec timeout{left / 1s, (left % 1s).count()};
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return ::sigtimedwait(&signals, nullptr, &timeout) > 0 || errno == EINTR;
}

bool Tracer::own_child_ended() const {
  return own_child_ != 0 && has_ended(peek(P_PID, own_child_, 0));
}

void Tracer::release_all() {
  const auto deadline = Clock::now() + kReleasePatience;
  do {
    while (take_stop()) {
    }
  } while (awaits_any() && !own_child_ended() && wait_until(deadline));
}

void reap_dead_tracees(pid_t own_child) {
  for (;;) {
    siginfo_t info = peek(P_ALL, 0, __WALL);
    if (!has_ended(info) || info.si_pid == own_child) return;
    ::waitid(P_PID, static_cast<id_t>(info.si_pid), &info, WEXITED | WNOHANG | __WALL);
  }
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
  attributes.runtime_ns = std::chrono::nanoseconds(100us).count();
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace pysample::os
