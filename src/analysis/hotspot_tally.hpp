#pragma once

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

// Adds the samples that the view keeps to `tree`, in the shape that a table of hotspots needs:
// - Each stack ends in a function that a user knows. An import or a compiler's run is one frame.
// - A worker that runs none of the user's code hangs beneath the call that it works for.
// - Waiting is told apart from work, and helpers that are idle are left out.
std::unique_ptr<Accumulator> tally_hotspots(Scan& scan, CallTree& tree);

}  // namespace pysample::analysis
