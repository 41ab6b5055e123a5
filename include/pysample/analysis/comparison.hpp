// Runs side by side. Seconds are those of an average rank, so that they compare with wall time.
#pragma once

#include "pysample/analysis/function_matcher.hpp"
#include "pysample/analysis/study.hpp"

namespace pysample::analysis {

struct Run {
  std::string name;
  std::size_t ranks = 1;
  // The number of recorded jobs. If there is none, `wall` is the time of all threads.
  std::size_t jobs = 0;
  double wall = 0;
  double interval = 0;            // The sampling interval in seconds; 0 for a run that was traced.
  bool lacks_times = false;       // If set, `wall` and `interval` are only nominal.
  bool is_estimated = false;      // Its stacks are guessed from caller edges.
  double scale = 1;               // How much of the comparison's unit one second is.
  std::optional<Split> time;      // Only a recording has it.
  std::optional<GpuSummary> gpu;  // The mean of its GPUs.
  std::optional<Efficiency> efficiency;  // The mean of its jobs.
  std::vector<Repeat> repeats;           // Only a recording has any.

  // That of the first repeat that has failed, or empty.
  [[nodiscard]] std::string failure() const;
};

// One figure in each run. The change is that from the first run to the last.
struct Change {
  std::vector<double> seconds;  // By run.
  // Whether the change is larger than sampling noise and the usual differences between runs.
  bool is_clear = false;
  bool is_in_doubt = false;  // It would be clear, but the runs' unknown time could explain it.

  [[nodiscard]] double step() const { return seconds.back() - seconds.front(); }
};

struct FunctionChange {
  profile::Frame frame;  // The function, as it is named in the last run that has it.
  Change self, total;
};

struct LineChange {
  Site site;
  Change change;
};

// A named task or a loop, which all runs have.
struct PaceChange {
  std::string name;
  bool is_task = false;
  std::vector<Pace> paces;  // By run, as the mean of its repeats.
};

// The bytes of an average rank, by run. The change is that from the first run to the last.
struct MemoryChange {
  Site site;  // As in the last run that has the line.
  std::vector<double> peak_bytes, live_bytes, allocated_bytes;
  bool is_clear = false;  // For the peak.

  [[nodiscard]] double step() const { return peak_bytes.back() - peak_bytes.front(); }
  void judge();  // Sets `is_clear`.
};

// Compares the lines of runs that all have allocations. A line is the same in two runs if it has
// the same function, file name and number, wherever the file is. A function whose lines have moved
// is compared as a whole, under line 0.
class MemoryComparer {
 public:
  void add(const Report& report);
  // The first entry is the sum of all lines, and the others have the largest changes first. Empty
  // unless every run has allocations.
  [[nodiscard]] std::vector<MemoryChange> result() const;

 private:
  std::size_t runs_ = 0, runs_with_allocations_ = 0;
  std::map<std::tuple<std::string, std::string, std::uint32_t>, MemoryChange> lines_;
};

struct Comparison {
  // What the `seconds` of the changes and the stacks hold. They are samples if no run has times,
  // and percent of each run if only some have.
  enum class Unit : std::uint8_t { Seconds, Samples, Percent };

  Unit unit = Unit::Seconds;
  std::vector<Run> runs;
  Change wall;
  std::vector<Change> activities;         // Empty unless all runs are recordings.
  std::vector<FunctionChange> functions;  // The clear changes first, and then the largest.
  // These four are empty unless all runs are recordings.
  std::vector<LineChange> lines;  // Sorted as the functions are.
  std::vector<PaceChange> paces;
  std::optional<MemoryChange> peak;  // Of the fullest host's resident memory.
  std::optional<Study> study;
  bool is_sweep = false;
  std::vector<std::string> left_out;  // Says for each failed run of a sweep what has happened.
  std::vector<MemoryChange> memory;   // As MemoryComparer gives it.
  // The stacks of all runs, with one frame for each function, and each run's own time in each.
  profile::Stacks stacks;
  std::vector<std::vector<double>> stack_seconds;
};

class Comparer {
 public:
  // `plain_files` is the number of the run's files that are not recordings. Each counts as a rank.
  const Run& add(const std::string& name, const Report& report, std::size_t plain_files);
  Comparison finish(const StudyOptions& options = {});

 private:
  void choose_unit();
  void compare_repeats(const StudyOptions& options);
  [[nodiscard]] Change judged(std::vector<double> seconds) const;

  Comparison result_;
  FunctionMatcher matcher_;
  MemoryComparer memory_;
  profile::StackTable table_;  // Its frames are the matcher's functions.
};

}  // namespace pysample::analysis
