#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>

namespace pysample::os {

// Keeps other threads off a core for a moment, by running a thread of this process there. A thread
// that loses its core this way stands still, and unlike a ptrace stop that is no signal to it.
// Belongs to the thread that makes it. The scheduler may end a hold at any time, so the caller must
// check afterwards that the other thread did not run.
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

  // Releases the core that was held before, if that is another one.
  Hold hold(unsigned core);
  void release();

 private:
  class Worker;

  pid_t owner_;
  std::map<unsigned, std::unique_ptr<Worker>> workers_;  // By core.
  Worker* holding_ = nullptr;
};

unsigned own_core();
// The core of a thread that may run on just one.
std::optional<unsigned> only_core_of(pid_t tid);

}  // namespace pysample::os
