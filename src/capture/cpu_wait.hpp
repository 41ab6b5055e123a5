#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace pysample::capture {

// Tells running from waiting for a CPU. The kernel calls both "runnable", and a profiler on the
// same core never sees its target run. But the kernel does total the waiting, so as many runnable
// samples are marked as waiting as make up that total.
class CpuWait {
 public:
  using Duration = std::chrono::nanoseconds;

  void observe_total(Duration total) {
    // Less than this is the wait for the profiler itself.
    constexpr std::chrono::microseconds kNoise{200};
    const Duration step = total - total_.value_or(total);
    total_ = total;
    if (step > kNoise) unmarked_ += step;
  }

  // For a sample that is known to be waiting. The total shows it only once the wait is over.
  void mark(Duration weight) { unmarked_ = std::max<Duration>(unmarked_ - weight, -kLongestWait); }

  bool should_mark(Duration weight) {
    // Waits that no sample met must not colour a later phase.
    unmarked_ = std::min<Duration>(unmarked_, 4 * weight + kUsualWait);
    if (unmarked_ <= weight / 2) return false;
    mark(weight);
    return true;
  }

 private:
  static constexpr std::chrono::seconds kLongestWait{5};
  static constexpr std::chrono::milliseconds kUsualWait{20};

  std::optional<Duration> total_;
  Duration unmarked_{};
};

}  // namespace pysample::capture
