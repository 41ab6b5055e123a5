#pragma once

#include <sys/signalfd.h>

#include <bitset>
#include <csignal>

#include "witness.hpp"

namespace pysample::job {

// Sees to it that a signal sent to the wrapper reaches the program exactly once.
class SignalRelay {
 public:
  SignalRelay(pid_t program, Witness& witness) : program_(program), witness_(witness) {}

  void pass_on(const signalfd_siginfo& info);

 private:
  bool went_to_group(const signalfd_siginfo& info);

  pid_t program_;
  Witness& witness_;
  // Signals of which a second one was pending when the witness confirmed the first.
  std::bitset<NSIG> confirmed_ahead_;
};

// Whether this process caused the signal itself, as a write does with SIGPIPE.
bool is_our_own(const signalfd_siginfo& info);

}  // namespace pysample::job
