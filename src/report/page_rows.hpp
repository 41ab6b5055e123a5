// The rows of the HTML report, one for each profile, in the compact form that model.js reads.
#pragma once

#include "json.hpp"
#include "packed_numbers.hpp"
#include "pysample/analysis/rank_summary.hpp"
#include "pysample/analysis/timeline_bins.hpp"

namespace pysample::reporting {

// The numbers by which rows refer to named tasks. They count from 1, since 0 means no task.
using TaskNumbers = std::map<std::string, std::size_t>;

Json recording_row_json(const analysis::RankSummary& summary, std::size_t job,
                        const analysis::TimelineBins& binned,
                        const analysis::TimelineBins::Shape& shape,
                        const TaskNumbers& task_numbers);
// The rank's part of the critical path. `places` has the page's node for each of the report's.
std::string path_text(const analysis::RankSummary& summary, const analysis::TimelineBins& binned,
                      const analysis::TimelineBins::Shape& shape,
                      std::span<const profile::StackId> places);

struct LineMemory {
  std::array<std::uint64_t, 3> latest{};
  PackedNumbers entries;  // Each is a bin, and the three figures as of its end.
};
using LinesMemory = std::map<analysis::Site, LineMemory>;
// Fills `memory` for the largest of the lines in `allocations`.
std::unique_ptr<analysis::Accumulator> follow_lines_memory(
    analysis::Scan& scan, const analysis::RankAllocations& allocations,
    const analysis::TimelineBins::Shape& shape, LinesMemory& memory);
Json lines_memory_json(const LinesMemory& memory);

// The row of a profile that is not a recording. `sums` are the seconds in each stack.
Json untimed_row_json(const std::string& label, const std::map<profile::StackId, double>& sums,
                      std::size_t bins);

}  // namespace pysample::reporting
