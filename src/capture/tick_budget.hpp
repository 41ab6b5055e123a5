#pragma once

#include <array>

#include "pysample/capture/options.hpp"

namespace pysample::capture {

// Decides how often to halve the rate, so that pysample takes at most 4% of the job's cores.
//
// A rank that shares its core starts at a rate that gives the core about as many samples as one
// rank alone would. That needs no measurement, so all such ranks agree. Beyond that, the rate falls
// only while there are more busy threads than cores, and pysample's own CPU time is over the
// budget.
class TickBudget {
 public:
  // `cores` is this pysample's part of the job's cores.
  explicit TickBudget(double cores);

  [[nodiscard]] int halvings() const { return halvings_; }
  // Call this at each tick. If it returns true, call `review`.
  bool count_tick(Clock::time_point now, std::size_t busy_threads);
  // `own_cpu` is the CPU time of all of pysample's threads so far.
  void review(Clock::time_point now, std::chrono::nanoseconds own_cpu);

 private:
  const double cores_;
  const int least_halvings_;
  int halvings_ = least_halvings_;
  std::size_t all_ticks_ = 0;

  // These describe the span since the last review.
  Clock::time_point span_start_;
  std::chrono::nanoseconds cpu_at_start_{};
  std::size_t ticks_ = 0, busy_threads_ = 0;
  // The parts of the budget that the latest spans at this rate have used, the newest first.
  std::array<double, 4> loads_{};
  std::size_t spans_at_rate_ = 0;
};

}  // namespace pysample::capture
