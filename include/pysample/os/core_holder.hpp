#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>

namespace pysample::os {

// Keeps other threads off a core for a moment, by running a thread of this process there. The
// preempted thread can then be read without a ptrace stop, which would act on it as a signal. Only
// the thread that made the CoreHolder may use it. The scheduler may end a hold at any time, so the
// caller must check afterwards that the preempted thread did not run.
class CoreHolder {
 public:
  enum class Hold {
    Held,
    Pending,     // Ask again after kWakeSignal.
    Impossible,  // This process may not run on that core.
  };

  CoreHolder();
  CoreHolder(const CoreHolder&) = delete;
  CoreHolder& operator=(const CoreHolder&) = delete;
  ~CoreHolder();

  // Only one core is held at a time, so this first releases any other core.
  Hold hold(unsigned core);
  void release();

  // Call this after a tick, while no thread is stopped. If the tick needed another core, this may
  // move the calling thread there, where it later finds the same thread standing still for free.
  void move_to_held_core();

 private:
  class Worker;

  pid_t owner_;
  std::map<unsigned, std::unique_ptr<Worker>> workers_;  // By core.
  Worker* holding_ = nullptr;
  std::optional<unsigned> held_since_tick_;
  unsigned ticks_since_move_ = 0;
  unsigned ticks_between_moves_ = 1;
};

unsigned own_core();
// The core that the thread is pinned to. Empty if the thread may run on several cores.
std::optional<unsigned> only_core_of(pid_t tid);

}  // namespace pysample::os
