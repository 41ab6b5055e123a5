#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace pysample::capture {

// Tells running from waiting for a CPU. The kernel calls both "runnable", and a profiler on the
// same core never sees its target run. But the kernel does total each thread's waiting time, so
// runnable samples are marked as waiting until their weights add up to that total.
class CpuWait {
 public:
  using Duration = std::chrono::nanoseconds;

  void observe_total(Duration total) {
    // A shorter wait is put down to the profiler's own use of the core.
    constexpr std::chrono::microseconds kNoise{200};
    const Duration step = total - total_.value_or(total);
    total_ = total;
    if (step > kNoise) unmarked_ += step;
  }

  // Counts a sample that is known to be waiting. The kernel adds a wait to its total only when the
  // wait is over, so the unmarked time may become negative.
  void mark(Duration weight) { unmarked_ = std::max<Duration>(unmarked_ - weight, -kLongestWait); }

  bool should_mark(Duration weight) {
    // The cap keeps waits that no sample met from being charged to a later phase of the program.
    unmarked_ = std::min<Duration>(unmarked_, kMostSamplesCarried * weight + kUsualWait);
    if (unmarked_ <= weight / 2) return false;
    mark(weight);
    return true;
  }

 private:
  static constexpr int kMostSamplesCarried = 4;
  static constexpr std::chrono::seconds kLongestWait{5};
  static constexpr std::chrono::milliseconds kUsualWait{20};

  std::optional<Duration> total_;
  Duration unmarked_{};
};

}  // namespace pysample::capture
