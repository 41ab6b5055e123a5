#include "signal_relay.hpp"

#include <unistd.h>

#include "pysample/os/tracer.hpp"
#include "signals.hpp"

namespace pysample::job {
namespace {

void send(pid_t pid, const siginfo_t& info) {
  const auto signal = info.si_signo;
  if (info.si_code == SI_QUEUE) {
    ::sigqueue(pid, signal, info.si_value);
  } else {
    ::kill(pid, signal);
  }
}

}  // namespace

bool is_our_own(const siginfo_t& info) {
  return info.si_signo == SIGCHLD || info.si_pid == ::getpid() || os::is_rescue_signal(info) ||
         (info.si_signo == SIGXCPU && info.si_code == SI_KERNEL);
}

bool SignalRelay::went_to_group(const siginfo_t& info) {
  const auto signal = info.si_signo;
  const bool from_terminal = info.si_code == SI_KERNEL;
  const bool seen = sentinel_.also_got(signal, info.si_pid).value_or(from_terminal);
  // The wrapper may receive two quick signals separately while they merge into one for the signal
  // sentinel, so the sentinel's answer also covers a signal that is already pending.
  const bool merged = confirmed_ahead_[info.si_signo];
  confirmed_ahead_[info.si_signo] = seen && signal < SIGRTMIN && is_pending(signal);
  return seen || merged;
}

void SignalRelay::pass_on(const siginfo_t& info) {
  const auto sender = info.si_pid;
  if (sender == sentinel_.pid()) return;
  if (!went_to_group(info)) {
    // A signal that the program sends to its parent is meant for pysample's parent.
    const pid_t receiver = sender == program_ ? ::getppid() : program_;
    if (receiver > 0) send(receiver, info);
  } else if (::getpgrp() == ::getpid() && ::getpgid(program_) == program_) {
    // The program has made a process group of its own, as `timeout` does. Without pysample, the
    // program would have led the group that got this signal, so its new group gets the signal too.
    ::kill(-program_, info.si_signo);
  }
}

}  // namespace pysample::job
