// The steps of a program's loops, and the runs of its named tasks.
#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// The times are in seconds.
struct Pace {
  std::uint64_t count = 0;
  double seconds = 0;  // Of all steps together.
  double median = 0;
  double first = 0, last = 0;  // A usual step at the start, and at the end.
  double scatter = 0;  // The interquartile range of the steps, at the end where it is wider.
  std::optional<double> longest;  // Empty if all were too short for the samples to tell.

  [[nodiscard]] bool has_trend() const {
    constexpr double kClearFactor = 1.3;
    constexpr std::uint64_t kLeastSteps = 6;  // Three for each end.
    const auto [less, more] = std::minmax(first, last);
    return count >= kLeastSteps && more > kClearFactor * less && more - less > scatter;
  }
};

// Some steps in a row, which have taken enough samples together to tell their length.
struct Stretch {
  std::uint64_t first = 0, count = 0;
  double start = 0, seconds = 0;
};

struct SlowStep {
  std::uint64_t index = 0;  // From 0, and on through all the runs of its loop.
  double start = 0, seconds = 0;
  Site site;  // The line with the most time beyond what it has in an average step.
  std::optional<std::uint32_t> rank;
};

struct LoopSteps {
  Site site;  // The line of its `for`.
  Pace pace;
  std::vector<SlowStep> slowest;
  std::vector<Stretch> curve;  // At most a few hundred.
};

// Works out the lengths of steps from the positions that the ticks have found.
class StepCounter {
 public:
  // The step is counted from 1 in each run. `counts_earlier` says whether those before it in its
  // run belong to the recording.
  void begin(std::uint64_t step, bool begins_run, bool counts_earlier);
  // A tick has found the step under way. `interval` is the usual time between two ticks.
  void add(double start, double seconds, double interval);
  void end();

  [[nodiscard]] std::uint64_t index() const { return earlier_runs_ + step_ - 1; }
  [[nodiscard]] const Stretch& present() const { return present_; }
  // These two follow the last `end`.
  [[nodiscard]] Pace pace() const;
  [[nodiscard]] std::vector<Stretch> curve() const;

 private:
  void close(std::uint64_t steps);
  void add_unseen(std::uint64_t steps);
  [[nodiscard]] std::vector<Stretch> in_order() const;

  std::uint64_t step_ = 0, earlier_runs_ = 0;
  bool is_open_ = false;
  double interval_ = 0, longest_ = 0;
  Stretch present_;
  // For the usual length, long steps stand alone and the short ones between them are gathered.
  std::vector<Stretch> stretches_;
  Stretch gathered_;
  // For the trend, each stretch has steps that follow each other, whatever their lengths.
  std::vector<Stretch> in_order_;
  Stretch latest_;
  std::vector<Stretch> curve_;
  std::uint64_t unseen_ = 0;  // The steps since the curve's last point.
};

// Of several threads or ranks together. The lengths are means, weighted by the counts.
Pace combined(std::span<const Pace> paces);

}  // namespace pysample::analysis
