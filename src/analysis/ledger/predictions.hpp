// The questions that a report puts to the replay. The runs must have their books kept.
#pragma once

#include "run.hpp"

namespace pysample::analysis {

// Fills in each finding's saving, and says in its message if the next bottleneck limits that.
void add_savings(const std::vector<JobRun>& runs, std::vector<Finding>& findings);
// These are of the longest run, and there must be one.
std::vector<CriticalLine> critical_lines(const std::vector<JobRun>& runs);
Prediction predict(const std::vector<JobRun>& runs, std::span<const CodeChange> changes);

// Fills in `Job::seconds_in_changes`.
void add_seconds_in_changes(const JobRun& run, std::size_t change_count);

}  // namespace pysample::analysis
