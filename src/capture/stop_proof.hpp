// Whether a running thread may be stopped. The kernel treats a request to stop as a pending signal,
// and many system calls return early when they see one. So a stop needs proof that the thread is in
// no system call, and cannot enter one before the request arrives.
//
// The proof is an os::CpuAlarm. The thread that rings it is on its way to user mode. If the ring
// hands that thread's core to a station at once, the thread stands there, with its last system
// call complete, for as long as it gets no core.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "pysample/os/schedule.hpp"

namespace pysample::capture {

// What a station knows after an alarm has woken it.
struct RingEvidence {
  // The station's own, from just before its sleep and from after the facts below were read.
  std::optional<os::Schedule> before_sleep, now;
  bool is_on_same_core = false;  // The thread and the station.
  // No other thread of the process has had a CPU, so none of them can have rung the alarm.
  bool has_run_alone = false;
};

enum class Proof { Holds, TooLate, OfAnotherThread };

inline Proof judge(const RingEvidence& evidence) {
  // Where a wake-up takes the core at once, the kernel counts either no wait at all, or the few
  // instructions between the wake-up and the switch.
  constexpr std::chrono::microseconds kLongestPromptWait{1};
  if (!evidence.has_run_alone) return Proof::OfAnotherThread;
  const auto& [before, now, is_on_same_core, has_run_alone] = evidence;
  if (!is_on_same_core || !before || !now || now->is_estimated) return Proof::TooLate;
  // With no new time slice the ring came before the sleep. With two, the core was lost in between.
  const bool is_prompt =
      now->slices == before->slices + 1 && now->waiting - before->waiting <= kLongestPromptWait;
  return is_prompt ? Proof::Holds : Proof::TooLate;
}

// A check that the thread has got no core is out of date as soon as the station is interrupted. The
// clock can be read without a system call, so it tells at the very last moment whether that has
// happened.
class CheckTimer {
 public:
  // `age` is the time since the check began.
  bool is_fresh(std::chrono::nanoseconds age) {
    // A thread that takes the core from the station keeps it for longer than this.
    constexpr std::chrono::microseconds kUninterrupted{12};
    // On a slow machine no check is that quick, so it is compared with the quickest one so far.
    constexpr int kSlowCheckFactor = 3;
    const bool is_usual = quickest_ && age < *quickest_ * kSlowCheckFactor;
    quickest_ = std::min(age, quickest_.value_or(age));
    return age < kUninterrupted || is_usual;
  }

 private:
  std::optional<std::chrono::nanoseconds> quickest_;
};

}  // namespace pysample::capture
