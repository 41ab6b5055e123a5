// Every signal is blocked in every thread, and taken by the main thread.
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>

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

  // The next signal, within this time. Unlike a signalfd, the wait does not wake for each SIGCHLD
  // that goes to the sampler.
  [[nodiscard]] std::optional<siginfo_t> next(std::chrono::milliseconds timeout);
  // Whether this process has been stopped by a signal, and only its own timer has continued it.
  [[nodiscard]] bool should_be_stopped() const;

 private:
  sigset_t inherited_mask_{};
  sigset_t inherited_ignored_{};
  sigset_t taken_{};
  bool was_stopped_ = false;
};

sigset_t only(int signal);
bool is_pending(int signal);
bool is_job_control_stop(int signal);

// Stops this process by `signal` until it is continued. `still_wanted` is asked at a point from
// which no SIGCONT can be missed.
void stop_self(int signal, const std::function<bool()>& still_wanted);

}  // namespace pysample::job
