// How the capture thread sleeps, and how it is woken.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <optional>

namespace pysample::os {

// The kernel reports a ptrace stop by SIGCHLD. Every other reason to wake uses that signal too, so
// that one wait serves them all. It must be blocked in every thread, and must not be ignored.
inline constexpr int kWakeSignal = SIGCHLD;

pid_t own_thread_id();

// A timer that sends a signal to one thread of this process.
class SignalTimer {
 public:
  SignalTimer(pid_t thread, int signal);
  SignalTimer(const SignalTimer&) = delete;
  SignalTimer& operator=(const SignalTimer&) = delete;
  ~SignalTimer();

  void fire_at(std::chrono::steady_clock::time_point time);
  // Fires after `delay`, and then once in each `period`. The kernel starts a period only when the
  // last signal has been taken.
  void repeat(std::chrono::nanoseconds delay, std::chrono::nanoseconds period);
  void turn_off() { repeat({}, {}); }

 private:
  timer_t timer_{};
};

// Only the thread that makes a Wakeups may wait on it.
class Wakeups {
 public:
  using Clock = std::chrono::steady_clock;

  // Sleeps until kWakeSignal comes or the deadline passes. Returns false if the deadline passed; a
  // wake-up that came just after the deadline is then not reported separately.
  bool wait_until(Clock::time_point deadline);

 private:
  // Setting a timer is slow in a virtual machine, so waits for the same deadline share one setting.
  SignalTimer timer_{own_thread_id(), kWakeSignal};
  // Empty once the timer's signal has been received.
  std::optional<Clock::time_point> timer_deadline_;
};

// Ends the present or the next wait of a thread of this process.
void wake(pid_t thread);

// Asks the kernel to wake the calling thread on time, ahead of a busy thread on the same core.
// Threads that it starts afterwards inherit this.
void prefer_prompt_wakeups();

}  // namespace pysample::os
