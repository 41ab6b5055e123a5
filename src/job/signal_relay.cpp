#include "signal_relay.hpp"

#include <unistd.h>

#include "signals.hpp"

namespace pysample::job {
namespace {

void send(pid_t pid, const signalfd_siginfo& info) {
  const auto signal = static_cast<int>(info.ssi_signo);
  if (info.ssi_code == SI_QUEUE) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the sender's value, never dereferenced.
    ::sigqueue(pid, signal, sigval{.sival_ptr = reinterpret_cast<void*>(info.ssi_ptr)});
  } else {
    ::kill(pid, signal);
  }
}

}  // namespace

bool is_our_own(const signalfd_siginfo& info) {
  return info.ssi_signo == SIGCHLD || static_cast<pid_t>(info.ssi_pid) == ::getpid() ||
         (info.ssi_signo == SIGXCPU && info.ssi_code == SI_KERNEL);
}

bool SignalRelay::went_to_group(const signalfd_siginfo& info) {
  const auto signal = static_cast<int>(info.ssi_signo);
  const bool from_terminal = info.ssi_code == SI_KERNEL;
  const bool seen =
      witness_.also_got(signal, static_cast<pid_t>(info.ssi_pid)).value_or(from_terminal);
  // Two signals in quick succession can be two for us and merge into one for the witness.
  const bool merged = confirmed_ahead_[info.ssi_signo];
  confirmed_ahead_[info.ssi_signo] = seen && signal < SIGRTMIN && is_pending(signal);
  return seen || merged;
}

void SignalRelay::pass_on(const signalfd_siginfo& info) {
  const auto sender = static_cast<pid_t>(info.ssi_pid);
  if (sender == witness_.pid()) return;
  if (!went_to_group(info)) {
    // What the program sends to its parent is meant for ours.
    const pid_t receiver = sender == program_ ? ::getppid() : program_;
    if (receiver > 0) send(receiver, info);
  } else if (::getpgrp() == ::getpid() && ::getpgid(program_) == program_) {
    // The program has made a group of its own, as `timeout` does. In our place, it would have been
    // the leader of the group that got this signal.
    ::kill(-program_, static_cast<int>(info.ssi_signo));
  }
}

}  // namespace pysample::job
