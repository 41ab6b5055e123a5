#pragma once

#include "run.hpp"

namespace pysample::analysis {

// Fills in the ledger of each of the run's jobs, and marks the critical path in its recordings and
// their trees.
void keep_books(JobRun& run);

}  // namespace pysample::analysis
