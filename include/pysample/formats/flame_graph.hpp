#pragma once

#include <string>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/formats/output_file.hpp"

namespace pysample::formats {

struct FlameGraphHeading {
  std::string title;
  std::string view;  // A phrase such as "wall clock".
};

// A self-contained SVG, weighted by time, with the root on top. It needs its script only for zoom
// and search. The tree must not be empty.
void write_flame_graph(const analysis::CallTree& tree, const FlameGraphHeading& heading,
                       const Sink& sink);

}  // namespace pysample::formats
