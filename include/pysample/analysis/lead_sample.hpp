#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// The one sample of a tick that stands for a whole process or rank. It is the main thread's, unless
// that thread only sleeps while another one works.
class LeadSample {
 public:
  void offer(const profile::Sample& candidate, Activity its_activity, const StackTraits& its_traits,
             bool is_main) {
    // Between threads of equal priority, the main thread wins, and otherwise the first one.
    const std::pair priority(priority_of(candidate, its_activity, its_traits, is_main), is_main);
    if (priority <= priority_) return;
    priority_ = priority;
    sample = candidate;
    activity = its_activity;
    traits = its_traits;
  }
  [[nodiscard]] bool empty() const { return priority_.first == Priority::None; }

  profile::Sample sample;
  Activity activity = Activity::Sleep;
  StackTraits traits;

 private:
  // From the thread that says least about what the process is doing to the one that says most.
  enum class Priority : std::uint8_t {
    None,
    LibraryThread,  // It has no Python frames, like the workers of BLAS.
    Sleeps,
    InMpi,  // Any thread but the main one that is in MPI mostly just waits for messages.
    MovesData,
    WaitsToCompute,
    Computes,
    ActiveMainThread,
  };

  static Priority priority_of(const profile::Sample& sample, Activity activity,
                              const StackTraits& traits, bool is_main) {
    if (is_main &&
        (sample.state != profile::ThreadState::Sleeping || traits.in_mpi || traits.in_gpu_wait))
      return Priority::ActiveMainThread;
    if (!is_main && !traits.has_python) return Priority::LibraryThread;
    switch (activity) {
      case Activity::Python:
      case Activity::Native:
        return Priority::Computes;
      case Activity::CpuWait:
      case Activity::Gpu:
        return Priority::WaitsToCompute;
      case Activity::Io:
      case Activity::Startup:
        return Priority::MovesData;
      case Activity::Mpi:
        return Priority::InMpi;
      case Activity::Sleep:
        break;
    }
    return Priority::Sleeps;
  }

  std::pair<Priority, bool> priority_{Priority::None, false};
};

}  // namespace pysample::analysis
