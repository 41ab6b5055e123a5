#include "pysample/os/tracer.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// How long a thread stays stopped if this process is stopped. Ordinary stops end long before.
constexpr auto kRescueDelay = 20ms;
// The backup timer fires midway between two of the rescue timer's signals, so that one SIGSTOP does
// not find the signals of both timers pending.
constexpr auto kBackupPeriod = 50 * kRescueDelay;
constexpr auto kBackupDelay = kBackupPeriod - kRescueDelay / 2;
// The kernel's PTRACE_EVENT_STOP, which the headers of glibc 2.17 lack.
constexpr int kEventStop = 128;

// Peeks, so that a signal that the thread stopped for is still delivered if we die holding it.
siginfo_t peek(idtype_t kind, pid_t id, int flags) {
  siginfo_t info{};
  if (::waitid(kind, static_cast<id_t>(id), &info, flags | WEXITED | WNOHANG | WNOWAIT) != 0) {
    info.si_pid = -1;
  }
  return info;
}

// Before Linux 4.7, waitid refuses __WALL, and without that flag it reports only main threads.
bool is_refusal(const siginfo_t& info) { return info.si_pid < 0 && errno != ECHILD; }

// The signal that a stop with this status holds back, or 0.
int signal_of(int status) { return status >> 8 == 0 ? status : 0; }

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

Tracer::Tracer(pid_t own_child)
    : own_child_(own_child),
      rescue_timer_(CLOCK_MONOTONIC, ::getpid(), SIGCONT),
      backup_timer_(CLOCK_MONOTONIC, ::getpid(), SIGCONT) {}

// From Linux 6.13, setting a timer discards a signal that it has sent and nobody has taken yet. So
// a timer that has fired is left as it is for a while, and goes on repeating.
bool Tracer::leaves_time_for_rescue_signal(Clock::time_point now) {
  if (rescue_timer_started_ && now - *rescue_timer_started_ >= kRescueDelay) {
    rescue_timer_started_ = now;
    rescue_signal_expected_until_ = now + kRescueDelay / 2;
  }
  return rescue_timer_started_ && now < rescue_signal_expected_until_;
}

void Tracer::start_rescue_timer() {
  const auto now = Clock::now();
  if (leaves_time_for_rescue_signal(now)) return;
  if (rescue_timer_started_ && now - *rescue_timer_started_ < kRescueDelay / 2) return;
  rescue_timer_.fire_after(kRescueDelay, kRescueDelay);
  backup_timer_.fire_after(kBackupDelay, kBackupPeriod);
  rescue_timer_started_ = now;
}

void Tracer::stop_rescue_timer() {
  if (!std::exchange(rescue_timer_started_, std::nullopt)) return;
  rescue_timer_.turn_off();
  backup_timer_.turn_off();
}

Tracer::Clock::time_point Tracer::rest() {
  if (!awaited_.empty() || has_withdrawn_ || !rescue_timer_started_)
    return Clock::time_point::max();
  if (leaves_time_for_rescue_signal(Clock::now())) return rescue_signal_expected_until_;
  stop_rescue_timer();
  return Clock::time_point::max();
}

Tracer::Request Tracer::request_stop(pid_t tid, const std::function<bool()>& is_still_safe) {
  if (std::ranges::count(awaited_, tid) > 0) return Request::Unanswered;
  start_rescue_timer();
  if (::ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0)
    return errno == ESRCH ? Request::Gone : Request::Refused;
  // Seizing is slow enough for the scheduler to give the thread its core back meanwhile.
  if (!is_still_safe()) {
    has_withdrawn_ = true;
    return Request::Withdrawn;
  }
  ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  awaited_.push_back(tid);
  return Request::Sent;
}

std::optional<StoppedThread> Tracer::take_stop() {
  for (;;) {
    // This waits for any tracee, not just the awaited ids, because a thread that calls exec takes
    // over the id of its process's main thread.
    siginfo_t info = peek(P_ALL, 0, WSTOPPED | __WALL | __WNOTHREAD);
    if (is_refusal(info)) {
      if (auto stop = ask_awaited_threads()) return stop;
      info = peek(P_ALL, 0, 0);
      // If nothing tells of a stop, the kernel must release the threads as the caller's thread
      // ends.
      if (is_refusal(info)) has_withdrawn_ = true;
    } else if (info.si_pid < 0) {
      awaited_.clear();
    }
    if (info.si_pid <= 0) break;
    const pid_t tid = info.si_pid;
    std::erase(awaited_, tid);
    if (!has_ended(info)) return StoppedThread(tid, signal_of(info.si_status));
    // The child is not reaped here, so waitid keeps reporting it instead of other events. That does
    // no harm, because the recording ends with the child.
    if (tid == own_child_) break;
    // The real parent cannot reap a dead tracee until the tracer has reaped it.
    ::waitpid(tid, nullptr, WNOHANG | __WALL);
  }
  return std::nullopt;
}

// ptrace answers only for a thread that has stopped, whether or not a wait has reported that stop.
std::optional<StoppedThread> Tracer::ask_awaited_threads() {
  for (const pid_t tid : std::vector(awaited_)) {
    // This reaps a thread that has died. A thread that has called exec has lost this id.
    int status = 0;
    const pid_t reported = tid != own_child_ ? ::waitpid(tid, &status, WNOHANG | __WALL) : 0;
    if (reported < 0 || (reported > 0 && !WIFSTOPPED(status))) std::erase(awaited_, tid);
    // Such a thread may yet stop under its new id, for which nobody waits.
    if (reported < 0) has_withdrawn_ = true;
    siginfo_t cause{};
    if (::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &cause) != 0) continue;
    std::erase(awaited_, tid);
    return StoppedThread(tid, cause.si_code >> 8 == kEventStop ? 0 : cause.si_signo);
  }
  return std::nullopt;
}

bool has_child_ended(pid_t child) { return has_ended(peek(P_PID, child, 0)); }

bool is_rescue_signal(const siginfo_t& info) {
  return info.si_signo == SIGCONT && info.si_code == SI_TIMER;
}

void reap_dead_tracees(pid_t own_child) {
  for (;;) {
    siginfo_t info = peek(P_ALL, 0, __WALL);
    if (is_refusal(info)) {
      info = peek(P_ALL, 0, 0);
      // On such a kernel, __WCLONE chooses the threads other than main threads.
      if (info.si_pid <= 0 && ::waitpid(-1, nullptr, WNOHANG | __WCLONE) > 0) continue;
    }
    if (!has_ended(info) || info.si_pid == own_child) return;
    ::waitpid(info.si_pid, nullptr, WNOHANG | __WALL);
  }
}

}  // namespace pysample::os
