// How the threads that take samples sleep, and how they are woken.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <ctime>

namespace pysample::os {

// The kernel reports a ptrace stop by SIGCHLD. Every other reason to wake uses that signal too, so
// that one wait serves them all. It must be blocked in every thread, and must not be ignored.
inline constexpr int kWakeSignal = SIGCHLD;

pid_t own_thread_id();

// A timer that sends a signal to one thread of this process.
class SignalTimer {
 public:
  // `label` comes back with the signal. Throws std::system_error.
  SignalTimer(clockid_t clock, pid_t thread, int signal, int label = 0);
  SignalTimer(const SignalTimer&) = delete;
  SignalTimer& operator=(const SignalTimer&) = delete;
  ~SignalTimer();

  // Fires after `delay`, and then once in each `period` unless that is zero. The kernel starts a
  // period only when the last signal has been taken.
  void fire_after(std::chrono::nanoseconds delay, std::chrono::nanoseconds period = {});
  void turn_off() { fire_after({}); }

 private:
  timer_t timer_{};
};

// What has ended a sleep. Several causes can merge into one, which is then the earliest.
struct Wake {
  enum class Cause {
    Deadline,
    Timer,  // The SignalTimer with this `label`.
    // A child or a tracee of any thread of this process.
    ChildStopped,
    ChildEnded,
    Request,  // `wake`, or a snapshot.
  };
  Cause cause;
  int label = 0;
};

// Sleeps until kWakeSignal comes or the deadline passes.
Wake sleep_until(std::chrono::steady_clock::time_point deadline);

// Ends the present or the next sleep of a thread of this process.
void wake(pid_t thread);

// Asks the kernel to wake the calling thread on time, ahead of a busy thread on the same core.
// Threads that it starts afterwards inherit this.
void prefer_prompt_wakeups();

}  // namespace pysample::os
