#include "signals.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "pysample/job/record.hpp"
#include "pysample/os/tracer.hpp"

namespace pysample::job {
namespace {

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

void set_action(int signal, sighandler_t handler) {
  struct sigaction action {};
  action.sa_handler = handler;
  ::sigaction(signal, &action, nullptr);
}

long own_sleeps() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

Signals::Signals() {
  sigset_t set = all_signals();
  ::pthread_sigmask(SIG_SETMASK, &set, &inherited_mask_);
  sigemptyset(&inherited_ignored_);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
      sigaddset(&inherited_ignored_, signal);
    }
  }
  // While SIGCHLD is ignored, the kernel throws exit statuses away.
  set_action(SIGCHLD, SIG_DFL);
  sigdelset(&set, SIGCHLD);
  taken_ = set;
}

void Signals::restore_inherited() const {
  if (was_ignored(SIGCHLD)) set_action(SIGCHLD, SIG_IGN);
  ::pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

bool Signals::was_ignored(int signal) const {
  return sigismember(&inherited_ignored_, signal) == 1;
}

void Signals::take_over_sigchld() { taken_ = all_signals(); }

std::optional<siginfo_t> Signals::next(std::chrono::milliseconds timeout) {
  const timespec time{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  siginfo_t info{};
  const long sleeps_before = own_sleeps();
  if (::sigtimedwait(&taken_, &info, &time) < 0) {
    // A stop interrupts the wait, and so does a timer's signal that is discarded before this thread
    // has taken it. Only a stop puts the thread to sleep a second time.
    if (errno == EINTR) was_stopped_ = own_sleeps() - sleeps_before > 1 && is_pending(SIGCONT);
    return std::nullopt;
  }
  // The rescue timer's first SIGCONT ends a stop by signal. Overruns show that the timer kept
  // firing, so this process was in a frozen cgroup and not stopped.
  if (info.si_signo == SIGCONT && (!os::is_rescue_signal(info) || info.si_overrun > 1))
    was_stopped_ = false;
  return info;
}

bool Signals::should_be_stopped() const { return was_stopped_ && !is_pending(SIGCONT); }

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool is_pending(int signal) {
  sigset_t set;
  ::sigpending(&set);
  return sigismember(&set, signal) == 1;
}

bool is_job_control_stop(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

void stop_self(int signal, const std::function<bool()>& still_wanted) {
  if (is_pending(SIGCONT)) return;  // Raising a stop signal would discard that SIGCONT.
  const sigset_t set = only(signal);
  set_action(signal, SIG_DFL);
  // The signal stays pending while it is blocked, and a SIGCONT from now on cancels it.
  ::pthread_kill(::pthread_self(), signal);
  if (still_wanted()) {
    ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  } else {
    const timespec at_once{};
    ::sigtimedwait(&set, nullptr, &at_once);
  }
}

void die_by(int signal) {
  ::prctl(PR_SET_DUMPABLE, 0);
  set_action(signal, SIG_DFL);
  const sigset_t set = only(signal);
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  ::kill(::getpid(), signal);
  constexpr int kShellSignalBase = 128;  // Shells report death by signal N as 128 + N.
  // Reached in a container's first process, which cannot be killed from within.
  std::_Exit(kShellSignalBase + signal);
}

}  // namespace pysample::job
