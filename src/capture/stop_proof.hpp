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

// How long a station has had to wait for its core, if it has had just one time slice since it went
// to sleep. With none, it never slept. With more, it has lost the core again.
inline std::optional<std::chrono::nanoseconds> wait_of_one_wakeup(const os::Schedule& before_sleep,
                                                                  const os::Schedule& now) {
  if (now.slices != before_sleep.slices + 1) return std::nullopt;
  return now.waiting - before_sleep.waiting;
}

// What a station knows after an alarm has woken it.
struct RingEvidence {
  // The thread is on the station's core, and cannot have come there since the ring.
  bool is_on_same_core = false;
  // No other thread of the process has had a CPU, so none of them can have rung the alarm.
  bool has_run_alone = false;
  bool may_be_in_call = false;                   // See os::CpuAlarm::may_have_rung_in_call.
  std::optional<std::chrono::nanoseconds> wait;  // See wait_of_one_wakeup.
};

enum class Proof { Holds, TooLate, None };

inline Proof judge(const RingEvidence& evidence) {
  // Where a wake-up takes the core at once, the kernel counts either no wait at all, or the few
  // instructions between the wake-up and the switch. No thread gets into a system call so soon.
  constexpr std::chrono::microseconds kLongestPromptWait{1};
  if (!evidence.has_run_alone || evidence.may_be_in_call) return Proof::None;
  const bool is_prompt = evidence.wait && *evidence.wait <= kLongestPromptWait;
  return evidence.is_on_same_core && is_prompt ? Proof::Holds : Proof::TooLate;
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
