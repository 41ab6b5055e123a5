// How the threads that take samples sleep, and how they are woken.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <ctime>

namespace pysample::os {

// Linux itself never sends this signal. It must be blocked in every thread, as must SIGCHLD, by
// which the kernel reports a ptrace stop.
inline constexpr int kWakeSignal = SIGSTKFLT;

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

// Sleeps until kWakeSignal comes or the deadline passes, or with `hears_children` until SIGCHLD
// comes. That signal wakes more than one of the threads that wait for it, so few of them should.
Wake sleep_until(std::chrono::steady_clock::time_point deadline, bool hears_children = false);

// Ends the present or the next sleep of a thread of this process.
void wake(pid_t thread);

// Asks the kernel to wake the calling thread on time, ahead of a busy thread on the same core.
// Threads that it starts afterwards inherit this. The kernel may take the core back after `slice`,
// and a wake-up does not take it from a thread that has less than `slice` left of its own.
void prefer_prompt_wakeups(std::chrono::nanoseconds slice);

}  // namespace pysample::os
