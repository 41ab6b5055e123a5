// The rows of the HTML report, one for each profile, in the compact form that model.js reads.
#pragma once

#include "json.hpp"
#include "pysample/analysis/rank_summary.hpp"
#include "pysample/analysis/timeline_bins.hpp"

namespace pysample::reporting {

// The numbers by which rows refer to named tasks. They count from 1, since 0 means no task.
using TaskNumbers = std::map<std::string, std::size_t>;

Json recording_row_json(const analysis::RankSummary& summary, std::size_t job,
                        const analysis::TimelineBins& binned,
                        const analysis::TimelineBins::Shape& shape,
                        const TaskNumbers& task_numbers);
// The row of a profile that is not a recording. `sums` are the seconds in each stack.
Json untimed_row_json(const std::string& label, const std::map<profile::StackId, double>& sums);

}  // namespace pysample::reporting
