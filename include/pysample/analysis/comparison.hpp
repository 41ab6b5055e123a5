// Runs side by side. Seconds are those of an average rank, so that they compare with wall time.
#pragma once

#include "pysample/analysis/function_matcher.hpp"
#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

struct Run {
  std::string name;
  std::size_t ranks = 1;
  std::size_t jobs = 0;  // That were recorded. Without any, `wall` is the time of all threads.
  double wall = 0;
  double interval = 0;            // Of the samples; 0 for a run that was traced.
  std::optional<Split> time;      // Only a recording has it.
  std::optional<GpuSummary> gpu;  // The mean of its GPUs.
};

// From the first run to the last.
struct Change {
  std::vector<double> seconds;  // By run.
  bool is_clear = false;        // Beyond what sampling and a second run would change.

  [[nodiscard]] double step() const { return seconds.back() - seconds.front(); }
};

struct FunctionChange {
  profile::Frame frame;  // As the last run that has it names it.
  Change self, total;
};

struct Comparison {
  std::vector<Run> runs;
  Change wall;
  std::vector<Change> activities;         // Empty unless all runs are recordings.
  std::vector<FunctionChange> functions;  // The clear changes first, and then the largest.
  // The stacks of all runs, with one frame for each function, and each run's own time in each.
  profile::Stacks stacks;
  std::vector<std::vector<double>> stack_seconds;
};

class Comparer {
 public:
  // Each file that is no recording counts as a rank.
  const Run& add(const std::string& name, const Report& report, std::size_t plain_files);
  Comparison finish();

 private:
  [[nodiscard]] Change judged(std::vector<double> seconds) const;

  Comparison result_;
  FunctionMatcher matcher_;
  profile::StackTable table_;  // Its frames are the matcher's functions.
};

}  // namespace pysample::analysis
