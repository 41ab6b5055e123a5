#pragma once

#include "pysample/analysis/call_tree.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

// Lines of `root;child;leaf 12`, sorted by frame. The number is samples, or microseconds if the
// tree is estimated and so has no samples.
void write_collapsed(const analysis::CallTree& tree, const Sink& sink);

}  // namespace pysample::exporting
