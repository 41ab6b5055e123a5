// At each moment, the time of the ranks that are inside MPI is blamed on the ranks outside it, at
// the lines where those are. A rank can also be late because it got its CPU later, or because a
// sample fell badly. So blame counts as proven only where the rank had clearly more to do between
// two MPI calls than the others had.
#pragma once

#include "pysample/analysis/rank_counts.hpp"
#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Adds the blame to a summary of the same recording. `counts` must hold all the ranks of the job,
// which is why this takes a second pass.
std::unique_ptr<Accumulator> assign_blame(Scan& scan, const RankCounts& counts,
                                          profile::Micros job_start, RankSummary& summary);

}  // namespace pysample::analysis
