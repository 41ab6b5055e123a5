// Brief stops of single threads. A thread is seized anew for each stop, so between stops it is not
// traced, and if this process dies the kernel lets go of whatever it held.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pysample/os/registers.hpp"
#include "pysample/os/wakeups.hpp"

namespace pysample::os {

// The thread runs again when this is destroyed or released.
class StoppedThread {
 public:
  StoppedThread(pid_t tid, int signal);
  StoppedThread(StoppedThread&& other) noexcept;
  StoppedThread& operator=(StoppedThread&&) = delete;
  ~StoppedThread() { release(); }

  void release();
  [[nodiscard]] pid_t tid() const { return tid_; }
  // Empty if the thread was killed meanwhile.
  [[nodiscard]] const std::optional<ThreadContext>& context() const { return context_; }

 private:
  pid_t tid_;
  int signal_;  // A signal that the stop intercepted, or 0. release() delivers it.
  bool held_ = true;
  std::optional<ThreadContext> context_;
};

// Only one thread may use a Tracer. The kernel reports each stop by SIGCHLD, which any thread
// that waits for that signal may take.
//
// If this process gets SIGSTOP while it holds a thread, that thread would stay stopped too. So
// while a stop is under way, a "rescue timer" is set to send SIGCONT to the main thread. A Tracer
// must outlive the thread that uses it, because some tracees are held until that thread has ended.
class Tracer {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Request {
    Sent,
    Withdrawn,  // `is_still_safe` returned false after the thread was seized.
    Refused,
    Unanswered,  // An earlier request still waits for its stop.
    Gone,
  };

  // The exit status of `own_child` is left for the thread that started it.
  explicit Tracer(pid_t own_child);

  // The thread stops when it next has a CPU, which may be much later. The kernel treats the request
  // as a pending signal, which can end a system call early: the caller must have ruled that out,
  // and `is_still_safe` is asked at the last moment.
  Request request_stop(pid_t tid, const std::function<bool()>& is_still_safe);
  [[nodiscard]] bool awaits_any() const { return !awaited_.empty(); }
  // A thread whose request was withdrawn stays seized, so even ignored signals interrupt it. ptrace
  // can detach only from a stopped thread, so the tracer's own thread should exit soon: the kernel
  // then detaches all of its tracees. This is also set if the kernel refuses to report stops.
  [[nodiscard]] bool has_withdrawn() const { return has_withdrawn_; }

  // A thread that has stopped, if there is one. Never blocks.
  std::optional<StoppedThread> take_stop();
  // Turns the rescue timer off once it is not needed. Call this before each sleep, while no
  // StoppedThread is held. Returns the time at which to call it again.
  Clock::time_point rest();

 private:
  std::optional<StoppedThread> ask_awaited_threads();
  bool leaves_time_for_rescue_signal(Clock::time_point now);
  void start_rescue_timer();
  void stop_rescue_timer();

  pid_t own_child_;
  SignalTimer rescue_timer_;
  // A SIGSTOP that comes before the main thread has taken the rescue timer's SIGCONT discards that
  // signal, and that timer then never fires again. This slower timer runs along for that case.
  SignalTimer backup_timer_;
  std::optional<Clock::time_point> rescue_timer_started_;
  Clock::time_point rescue_signal_expected_until_;
  std::vector<pid_t> awaited_;
  bool has_withdrawn_ = false;
};

// Leaves the exit status for the thread that started the child.
bool has_child_ended(pid_t child);

// Whether the signal comes from a Tracer's rescue timer.
bool is_rescue_signal(const siginfo_t& info);

// Breaks a deadlock: a thread that calls exec waits until the tracer has reaped its siblings, while
// the tracer's request to stop one of them waits for the exec. Call this now and then from a thread
// other than the Tracer's.
void reap_dead_tracees(pid_t own_child);

}  // namespace pysample::os
