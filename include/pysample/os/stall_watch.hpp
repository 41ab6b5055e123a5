#pragma once

#include <chrono>
#include <ctime>
#include <list>
#include <mutex>

namespace pysample::os {

// Notices threads that are stuck in a file system: they have work to do, yet use no CPU time.
class StallWatch {
 public:
  // Marks the calling thread as having work, for as long as this lives.
  class Work {
   public:
    explicit Work(StallWatch& watch);
    Work(const Work&) = delete;
    Work& operator=(const Work&) = delete;
    ~Work();

   private:
    friend class StallWatch;

    StallWatch& watch_;
    clockid_t clock_{};
    timespec cpu_time_{};
    std::chrono::seconds stalled_for_{};
  };

  // The length of the longest ongoing stall. Call this at least once a second, from one thread. A
  // call adds at most one second, so time for which this whole process was stopped does not count
  // as a stall.
  std::chrono::seconds check();

 private:
  std::mutex mutex_;
  std::list<Work*> under_way_;
  std::chrono::steady_clock::time_point next_count_;
};

}  // namespace pysample::os
