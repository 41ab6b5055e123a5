// How much CPU time a thread has had, and how long it has waited for more.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace pysample::os {

struct Schedule {
  // While the thread runs, the kernel updates this only at its scheduler tick.
  std::chrono::nanoseconds on_cpu{};
  // The time spent waiting for a CPU. The kernel adds a wait only once the wait is over.
  std::chrono::nanoseconds waiting{};
  std::uint64_t slices = 0;  // How often the thread has been given a CPU.
  // It comes from a ScheduleEstimate. It can then stay the same while the thread runs on a core
  // other than the reader's.
  bool is_estimated = false;

  bool operator==(const Schedule&) const = default;
};

// Stands in for the `schedstat` file, which some kernels lack and others fill with zeros.
class ScheduleEstimate {
 public:
  struct Reading {
    std::chrono::steady_clock::time_point time;
    std::chrono::nanoseconds on_cpu{};  // In steps of 10 ms.
    // How often the thread has left a CPU: to sleep or stop, and because it was preempted.
    std::uint64_t sleeps = 0, preemptions = 0;
    bool is_runnable = false;
    unsigned core = 0, readers_core = 0;
  };

  Schedule update(const Reading& now);

 private:
  std::optional<Reading> last_;
  std::uint64_t moves_ = 0;
  std::chrono::nanoseconds runnable_without_cpu_{}, waiting_{};
};

}  // namespace pysample::os
