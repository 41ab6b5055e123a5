#pragma once

#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

// One execution of a program: a job, with the jobs that it has started. Seconds are those of an
// average rank.
struct Repeat {
  double wall = 0, startup = 0;
  double core_wait = 0;  // After start-up.
  double interval = 0;   // Between two ticks.
  std::size_t ranks = 1, hosts = 1;
  double threads = 0;       // Of all a rank's processes.
  double busy_threads = 0;  // How many of them mostly want a core.
  std::vector<std::string> thread_variables;
  double peak_bytes = 0;  // Of its fullest host.
  std::optional<profile::CommandExit> exit;
  std::string failure;  // Such as "exited with status 1". Empty if it ended well.
  // The user's lines. A wait counts for the line that causes it, and one for a core for none.
  std::map<Site, double> lines;
  std::map<std::string, Pace> tasks;
  std::vector<LoopSteps> loops;
  std::vector<double> named_code;  // The seconds in each of the report's code changes.
};

// In the order in which they began.
std::vector<Repeat> repeats_of(const Report& report);

// The mean of a figure over some repeats, and its standard deviation if there are several.
struct Spread {
  double mean = 0;
  std::optional<double> deviation;
};
Spread spread_of(std::span<const double> values);
std::vector<double> figures_of(std::span<const Repeat> repeats,
                               const std::function<double(const Repeat&)>& figure);

// How much a figure has grown, as a share of its old value.
struct Growth {
  double likely = 0;
  // These come from the spread of the figures, by Student's t at 95%. They equal `likely` without
  // repeats.
  double low = 0, high = 0;
  bool has_repeats = false;
};
// A busy machine only ever adds time, so this is the lowest third of the figures, and at least two.
std::vector<double> least_disturbed(std::vector<double> values);
// It compares the least disturbed figures.
Growth growth_of(const std::vector<double>& before, const std::vector<double>& after);

}  // namespace pysample::analysis
