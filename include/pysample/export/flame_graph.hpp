#pragma once

#include <string>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/own_code.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

struct FlameGraphHeading {
  std::string title;
  std::string view;  // A phrase such as "wall clock".
  analysis::OwnPackages own;
};

// A self-contained SVG, weighted by time or bytes, with the root on top. Where scripts run, its
// picture is replaced by a graph with zoom and search. The tree must not be empty.
void write_flame_graph(const analysis::CallTree& tree, const FlameGraphHeading& heading,
                       const Sink& sink);

// The HTML pages draw their flame graphs with the SVG's own style.
std::string_view flame_graph_style();

}  // namespace pysample::exporting
