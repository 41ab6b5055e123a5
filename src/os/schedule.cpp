#include "pysample/os/schedule.hpp"

#include <algorithm>
#include <utility>

namespace pysample::os {

Schedule ScheduleEstimate::update(const Reading& now) {
  // The CPU time may lag by one step of its user part and one of its kernel part.
  constexpr std::chrono::milliseconds kCpuTimeLag{20};
  const Reading last = std::exchange(last_, now).value_or(now);
  // A thread can begin to run without leaving a CPU first, once it or the reader has changed cores.
  if (now.is_runnable && (now.core != last.core || now.readers_core != last.readers_core)) ++moves_;
  // One sleep is allowed, since the kernel counts the profiler's own stop as one.
  if (last.is_runnable && now.is_runnable && now.sleeps - last.sleeps <= 1) {
    runnable_without_cpu_ += (now.time - last.time) - (now.on_cpu - last.on_cpu);
    waiting_ = std::max(waiting_, runnable_without_cpu_ - kCpuTimeLag);
  }
  // A runnable thread is counted as if it already had its next time slice.
  return {now.on_cpu, waiting_, now.sleeps + now.preemptions + moves_ + (now.is_runnable ? 1 : 0),
          true};
}

}  // namespace pysample::os
