#pragma once

#include <bitset>
#include <csignal>

#include "signal_sentinel.hpp"

namespace pysample::job {

// Sees to it that a signal sent to the wrapper reaches the program exactly once.
class SignalRelay {
 public:
  SignalRelay(pid_t program, SignalSentinel& sentinel) : program_(program), sentinel_(sentinel) {}

  void pass_on(const siginfo_t& info);

 private:
  bool went_to_group(const siginfo_t& info);

  pid_t program_;
  SignalSentinel& sentinel_;
  // Signals of which a second one was pending when the sentinel confirmed the first.
  std::bitset<NSIG> confirmed_ahead_;
};

// Whether this process caused the signal itself, as a write does with SIGPIPE.
bool is_our_own(const siginfo_t& info);

}  // namespace pysample::job
