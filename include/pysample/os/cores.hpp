// Which core a thread is on.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <functional>
#include <optional>

namespace pysample::os {

unsigned own_core();
// The core that the thread is pinned to. Empty if the thread may run on several cores.
std::optional<unsigned> only_core_of(pid_t tid);
// Pins the calling thread to `core`. If that is empty, it gets the cores of the main thread again.
bool move_own_thread(std::optional<unsigned> core);
// Whether the kernel turns its tick off on some busy cores (`nohz_full`). The CPU time of a thread
// on such a core is brought up to date only once a second.
bool has_tickless_cores();

// A thread that runs on one core only. The destructor waits for its end.
class PinnedThread {
 public:
  PinnedThread(unsigned core, std::function<void()> body);
  PinnedThread(const PinnedThread&) = delete;
  PinnedThread& operator=(const PinnedThread&) = delete;
  ~PinnedThread();

  // False if this process may not use that core, or start another thread.
  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  std::function<void()> body_;
  pthread_t thread_{};
  bool has_started_ = false;
};

}  // namespace pysample::os
