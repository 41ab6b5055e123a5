#pragma once

#include "run.hpp"

namespace pysample::analysis {

// Fills in the ledger of each of the run's jobs, and marks the critical path in its recordings and
// their trees.
// With `keeps_path`, each rank gets its stretches of the critical path.
void keep_books(JobRun& run, bool keeps_path);

}  // namespace pysample::analysis
