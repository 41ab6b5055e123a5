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
#include <system_error>
#include <utility>
#include "pysample/os/procfs.hpp"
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

// Rather than a stop for job control, which must last.
bool is_our_interruption(pid_t tid) {
  siginfo_t cause{};
  return ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &cause) == 0 && cause.si_signo == SIGTRAP;
}

// The kernel drops such a signal at once, except for a thread that is traced.
bool ignores(pid_t tid, int signal) {
  const auto is_in = [&](const char* mask) {
    return (std::stoull(status_field(tid, mask).value_or("0"), nullptr, 16) >> (signal - 1) & 1U) !=
           0;
  };
  const bool by_default =
      signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG || signal == SIGCONT;
  return is_in("SigIgn") || (by_default && !is_in("SigCgt"));
}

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
  if (context_ && has_buffer_left(*context_) &&
      (signal_ == 0 ? is_our_interruption(tid_) : ignores(tid_, signal_)) &&
      tracer_.resume_transfer(tid_, *context_))
    return;
  ::ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_));
}

bool Tracer::resume_transfer(pid_t tid, const ThreadContext& cut) {
  if (!aim_at_rest_of_transfer(tid, cut)) return false;
  transfers_[tid] = {cut};
  ::ptrace(PTRACE_SYSCALL, tid, nullptr, nullptr);
  return true;
}

// A signal that the program heeds cuts the write short, as it would have without us.
void Tracer::advance_transfer(pid_t tid, int status) {
  Transfer& transfer = transfers_.at(tid);
  const bool at_call = status == kAtSystemCall;
  const int signal = at_call ? 0 : signal_of(status);
  if (at_call ? !std::exchange(transfer.has_entered, true) : signal != 0 && ignores(tid, signal)) {
    ::ptrace(PTRACE_SYSCALL, tid, nullptr, nullptr);
    return;
  }
  ThreadContext cut = transfer.cut;
  const bool was_interrupted = conclude_transfer(tid, cut, transfer.has_entered);
  transfers_.erase(tid);
  if (was_interrupted && !is_letting_go_ && resume_transfer(tid, cut)) return;
  ::ptrace(PTRACE_DETACH, tid, nullptr, static_cast<long>(signal));
}

Tracer::Tracer(pid_t own_child) : own_child_(own_child) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGCHLD;
  event._sigev_un._tid = static_cast<pid_t>(::syscall(SYS_gettid));
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw std::system_error(errno, std::generic_category(), "timer_create");
}

Tracer::~Tracer() {
  release_all();
  ::timer_delete(timer_);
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
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  siginfo_t info{};
  while (Clock::now() < deadline) {
    if (std::exchange(timer_deadline_, deadline) != deadline) {
      const auto time = deadline.time_since_epoch();
      const itimerspec once{{}, {time / 1s, (time % 1s).count()}};
      ::timer_settime(timer_, TIMER_ABSTIME, &once, nullptr);
    }
    if (::sigwaitinfo(&signals, &info) < 0 || info.si_code != SI_TIMER) return true;
  }
  return false;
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
    } while (awaits_any() && !own_child_ended() && wait_until(deadline));
  };
  drain();
  if (transfers_.empty()) return;
  for (const auto& [tid, transfer] : transfers_) ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  is_letting_go_ = true;
  drain();
  is_letting_go_ = false;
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
