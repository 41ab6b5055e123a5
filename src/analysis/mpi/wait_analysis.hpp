#pragma once

#include "pysample/analysis/report.hpp"
#include "rank_timeline.hpp"

namespace pysample::analysis {

// Follows the job's wait-for graph through the run. This fills in each rank's blame, the share of
// waiting in its MPI calls, and its team. There is one timeline for each of the job's ranks.
void analyse_waits(std::vector<RankTimeline> timelines, Job& job);

}  // namespace pysample::analysis
