// The questions that a report puts to the replay. The runs must have their books kept.
#pragma once

#include "run.hpp"

namespace pysample::analysis {

// Fills in each finding's saving, and says in its message if the next bottleneck limits that.
void add_savings(const std::vector<JobRun>& runs, std::vector<Finding>& findings);
// These are of the longest run, and there must be one.
std::vector<CriticalLine> critical_lines(const std::vector<JobRun>& runs);
Prediction predict(const std::vector<JobRun>& runs, std::span<const CodeChange> changes);
// The longest functions and lines of the longest run. This overwrites the states' `changes`.
std::vector<WhatIfChoice> what_if_choices(std::vector<JobRun>& runs, const OwnPackages& own);

Prediction predict_run(const JobRun& run, std::span<const CodeChange> changes);
// The line that the end waits for most, once the states with `changes` take `factor` of their time
// and the run has ended `gain` sooner.
std::string describe_bottleneck_after(const JobRun& run, double factor, double gain);

// Fills in `Job::seconds_in_changes`.
void add_seconds_in_changes(const JobRun& run, std::size_t change_count);

}  // namespace pysample::analysis
