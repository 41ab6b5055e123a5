#pragma once

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Fills in the `loops` and `task_paces` of the summary. It must come after `summarize_rank`.
std::unique_ptr<Accumulator> track_steps(Scan& scan, RankSummary& summary);

}  // namespace pysample::analysis
