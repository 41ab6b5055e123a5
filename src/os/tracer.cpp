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
#include "pysample/os/system_calls.hpp"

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

constexpr int kAtSystemCall = SIGTRAP | 0x80;

// The signal that a stop with this status holds back, or 0.
int signal_of(int status) { return status >> 8 == 0 ? status : 0; }

bool has_ended(const siginfo_t& info) {
  return info.si_pid > 0 &&
         (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

}  // namespace

StoppedThread::StoppedThread(Tracer& tracer, pid_t tid, int signal)
    : tracer_(tracer), tid_(tid), signal_(signal), context_(read_context_and_restart_call(tid)) {}

StoppedThread::StoppedThread(StoppedThread&& other) noexcept
    : tracer_(other.tracer_),
      tid_(other.tid_),
      signal_(other.signal_),
      held_(std::exchange(other.held_, false)),
      context_(other.context_) {}

void StoppedThread::release() {
  if (!std::exchange(held_, false)) return;
  if (signal_ == 0 && context_ && has_buffer_left(*context_) &&
      tracer_.resume_transfer(tid_, *context_))
    return;
  ::ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_));
}

bool Tracer::resume_transfer(pid_t tid, const ThreadContext& cut) {
  // A stop for job control is no interruption of ours, and must last.
  siginfo_t cause{};
  ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &cause);
  if (cause.si_signo != SIGTRAP || !aim_at_rest_of_transfer(tid, cut)) return false;
  transfers_[tid] = {cut};
  ::ptrace(PTRACE_SYSCALL, tid, nullptr, nullptr);
  return true;
}

// A signal that comes meanwhile cuts the write short, as it would have without us.
void Tracer::advance_transfer(pid_t tid, int status) {
  Transfer& transfer = transfers_.at(tid);
  const bool at_call = status == kAtSystemCall;
  if (at_call && !std::exchange(transfer.has_entered, true)) {
    ::ptrace(PTRACE_SYSCALL, tid, nullptr, nullptr);
    return;
  }
  conclude_transfer(tid, transfer.cut, transfer.has_entered);
  transfers_.erase(tid);
  ::ptrace(PTRACE_DETACH, tid, nullptr, static_cast<long>(at_call ? 0 : signal_of(status)));
}

Tracer::Request Tracer::request_stop(pid_t tid) {
  if (::ptrace(PTRACE_SEIZE, tid, nullptr, long{PTRACE_O_TRACESYSGOOD}) != 0) {
    return errno == ESRCH ? Request::Gone : Request::Refused;
  }
  awaited_.push_back(tid);
  ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  return Request::Sent;
}

bool Tracer::awaits(pid_t tid) const {
  return std::ranges::count(awaited_, tid) > 0 || transfers_.contains(tid);
}

std::optional<StoppedThread> Tracer::take_stop() {
  for (;;) {
    // Any tracee of this thread, since one that calls exec takes over its leader's id.
    siginfo_t info = peek(P_ALL, 0, WSTOPPED | __WALL | __WNOTHREAD);
    if (info.si_pid < 0) {
      awaited_.clear();
      transfers_.clear();
    }
    if (info.si_pid <= 0) return std::nullopt;
    const pid_t tid = info.si_pid;
    std::erase(awaited_, tid);
    if (!has_ended(info)) {
      if (!transfers_.contains(tid)) return StoppedThread(*this, tid, signal_of(info.si_status));
      advance_transfer(tid, info.si_status);
      continue;
    }
    transfers_.erase(tid);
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
  const auto drain = [this] {
    const auto deadline = Clock::now() + kReleasePatience;
    do {
      while (take_stop()) {
      }
    } while ((awaits_any() || !transfers_.empty()) && !own_child_ended() && wait_until(deadline));
  };
  drain();
  if (transfers_.empty()) return;
  for (const auto& [tid, transfer] : transfers_) ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  drain();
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
