#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// The one sample of a tick that stands for a whole process or rank. It is the main thread's, unless
// that thread waits while a worker is busy. A worker is another thread, or a child process.
class LeadSample {
 public:
  void offer(const profile::Sample& candidate, const StackTraits& its_traits, bool is_main) {
    const Activity its_activity = activity_of(candidate, its_traits);
    if (is_main) {
      main_sample_ = candidate;
      main_traits = its_traits;
      main_waits = candidate.state == profile::ThreadState::Sleeping;
    }
    // Between threads of equal priority, the main thread wins, and otherwise the first one.
    const std::pair priority(priority_of(candidate, its_activity, its_traits, is_main), is_main);
    if (priority <= priority_) return;
    priority_ = priority;
    sample = candidate;
    activity = its_activity == Activity::Gil ? Activity::Sleep : its_activity;
    traits = its_traits;
  }
  // Call this after the last offer. Work outside the user's code counts for the line that waits.
  void settle(bool has_busy_compiled_child) {
    if (has_busy_compiled_child && priority_.first <= Priority::InMpi) {
      activity = Activity::Native;
      sample.state = profile::ThreadState::Running;
      sample.waits_for_ever = false;
      is_compiled_child = true;
    }
    // A thread that sleeps, as for a heartbeat, is no work that a blocked main thread waits for.
    const bool waits_for_workers =
        (main_traits.wait != Wait::None && main_traits.wait != Wait::Lock) ||
        main_traits.in_io_call || !main_traits.has_python;
    if (priority_ == std::pair(Priority::SleepsOnPurpose, false) && !waits_for_workers &&
        !is_compiled_child) {
      sample = main_sample_;
      traits = main_traits;
    }
    if (!traits.has_user_code && !traits.in_mpi && !traits.in_gpu_wait && main_traits.has_python)
      traits.site = main_traits.site;
    if (!traits.has_python && main_traits.has_python) {
      traits.has_python = true;
      traits.tasks = main_traits.tasks;
    }
  }
  [[nodiscard]] bool empty() const { return priority_.first == Priority::None; }
  // Whether it is a call that other ranks take part in.
  [[nodiscard]] bool is_in_call() const { return traits.in_mpi && !traits.in_startup; }

  profile::Sample sample;
  Activity activity = Activity::Sleep;
  StackTraits traits;
  bool is_compiled_child = false;
  StackTraits main_traits;
  bool main_waits = false;

 private:
  // From the thread that says least about what the process is doing to the one that says most.
  enum class Priority : std::uint8_t {
    None,
    Idle,  // A library's thread or a helper process that has nothing to do.
    Sleeps,
    SleepsOnPipe,
    InMpi,  // Any thread but the main one that is in MPI mostly just waits for messages.
    LibraryThreadIsReady,
    LibraryThreadRuns,
    SleepsOnPurpose,
    MovesData,
    WaitsToCompute,
    Computes,
    ActiveMainThread,
  };

  static Priority priority_of(const profile::Sample& sample, Activity activity,
                              const StackTraits& traits, bool is_main) {
    using profile::ThreadState;
    const bool is_asleep = sample.state == ThreadState::Sleeping;
    if (is_main && (!is_asleep || traits.in_mpi || traits.in_gpu_wait))
      return Priority::ActiveMainThread;
    if (!is_main && !traits.has_python) {
      if (is_asleep || sample.state == ThreadState::Stopped || traits.spins())
        return Priority::Idle;
      return activity == Activity::CpuWait ? Priority::LibraryThreadIsReady
                                           : Priority::LibraryThreadRuns;
    }
    switch (activity) {
      case Activity::Python:
      case Activity::Native:
      case Activity::Unknown:
        return Priority::Computes;
      case Activity::CpuWait:
      case Activity::Gpu:
        return Priority::WaitsToCompute;
      case Activity::Io:
      case Activity::Startup:
        // A plain read sleeps if it is of a pipe or a socket, and then waits for the other end.
        if (is_asleep && traits.in_io_call && !traits.in_io_library && !traits.in_startup)
          return is_main || traits.has_user_code ? Priority::SleepsOnPipe : Priority::Idle;
        if (traits.in_mpi || !is_asleep || is_main || traits.has_user_code || traits.in_io_library)
          return Priority::MovesData;
        break;
      case Activity::Mpi:
        return Priority::InMpi;
      case Activity::Sleep:
      case Activity::Gil:
        break;
    }
    if (traits.sleeps_on_purpose()) return Priority::SleepsOnPurpose;
    return is_main || traits.has_user_code ? Priority::Sleeps : Priority::Idle;
  }

  profile::Sample main_sample_;
  std::pair<Priority, bool> priority_{Priority::None, false};
};

}  // namespace pysample::analysis
