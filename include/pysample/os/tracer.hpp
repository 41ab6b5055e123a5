// Brief stops of single threads. A thread is seized anew for each stop, so between stops it is not
// traced, and if this process dies the kernel lets go of whatever it held.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include <ctime>
#include <map>
#include "pysample/os/registers.hpp"

namespace pysample::os {

class Tracer;

// The thread runs again when this is destroyed or released.
class StoppedThread {
 public:
  StoppedThread(Tracer& tracer, pid_t tid, int signal);
  StoppedThread(StoppedThread&& other) noexcept;
  StoppedThread& operator=(StoppedThread&&) = delete;
  ~StoppedThread() { release(); }

  void release();
  [[nodiscard]] pid_t tid() const { return tid_; }
  // Empty if the thread was killed meanwhile.
  [[nodiscard]] const std::optional<ThreadContext>& context() const { return context_; }

 private:
  Tracer& tracer_;
  pid_t tid_;
  int signal_;  // One that was about to be delivered, and is handed back.
  bool held_ = true;
  std::optional<ThreadContext> context_;
};

// Belongs to one thread, in which SIGCHLD is blocked.
class Tracer {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Request { Sent, Refused, Gone };

  // The exit status of `own_child` is left for the thread that started it.
  explicit Tracer(pid_t own_child);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // The thread stops when it next has a CPU, which may be much later.
  Request request_stop(pid_t tid);
  [[nodiscard]] bool awaits(pid_t tid) const;
  [[nodiscard]] bool awaits_any() const { return !awaited_.empty() || !transfers_.empty(); }

  // A thread that has stopped, if there is one. Never blocks.
  std::optional<StoppedThread> take_stop();
  // Sleeps until a thread stops, a child ends or the deadline passes. False for the deadline.
  bool wait_until(Clock::time_point deadline);
  [[nodiscard]] bool own_child_ended() const;
  // Only a stopped thread can be let go, so this waits a little for the late ones.
  void release_all();

 private:
  friend class StoppedThread;

  // A stop makes a write to a full pipe return early, and `python -u` would drop the rest. So the
  // thread stays traced while it writes that rest, and then gets the whole count.
  struct Transfer {
    ThreadContext cut;
    bool has_entered = false;
  };

  bool resume_transfer(pid_t tid, const ThreadContext& cut);
  void advance_transfer(pid_t tid, int status);

  pid_t own_child_;
  // Setting a timer is dear in a virtual machine, so one serves all waits for the same deadline.
  timer_t timer_{};
  Clock::time_point timer_deadline_;
  std::map<pid_t, Transfer> transfers_;
  bool is_letting_go_ = false;
  std::vector<pid_t> awaited_;
};

// Call it now and then from another thread than the Tracer's. A thread that calls exec waits until
// the tracer has seen its siblings die, while a request to stop one of them waits for the exec.
void reap_dead_tracees(pid_t own_child);

// Asks the kernel to wake the calling thread on time, ahead of a busy thread on the same core.
void prefer_prompt_wakeups();

}  // namespace pysample::os
