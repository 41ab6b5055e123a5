// cProfile's file format: one marshalled dict.
#pragma once

#include "pysample/analysis/call_graph.hpp"

namespace pysample::exporting {

// Loads in Python 2.7 and 3.x. An empty graph, which no viewer opens, gives one entry that says so.
std::string encode_pstats(const analysis::CallGraph& graph);
// A dict whose only entry is named `note`.
std::string encode_pstats_note(const std::string& note);

}  // namespace pysample::exporting
