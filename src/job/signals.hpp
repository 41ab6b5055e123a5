// Every signal is blocked in every thread, and read from a descriptor by the main thread.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::job {

// Blocks all signals for the rest of this process's life.
class Signals {
 public:
  Signals();

  // In a forked child: brings back the mask and the ignored signals that this process was given.
  void restore_inherited() const;
  [[nodiscard]] bool was_ignored(int signal) const;

  // SIGCHLD is left to the sampler until this is called.
  void take_over_sigchld();

  // Returns when a signal is pending, `other` is readable or the time is up. Negative descriptors
  // and times mean none.
  void wait(int other, std::chrono::milliseconds timeout) const;
  [[nodiscard]] std::optional<signalfd_siginfo> next() const;

 private:
  sigset_t inherited_mask_{};
  sigset_t inherited_ignored_{};
  os::FileDescriptor descriptor_;
};

sigset_t only(int signal);
bool is_pending(int signal);
bool is_job_control_stop(int signal);

// Stops this process by `signal` until it is continued. `still_wanted` is asked at a point from
// which no SIGCONT can be missed.
void stop_self(int signal, const std::function<bool()>& still_wanted);

}  // namespace pysample::job
