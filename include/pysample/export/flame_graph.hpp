#pragma once

#include <string>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

struct FlameGraphHeading {
  std::string title;
  std::string view;  // A phrase such as "wall clock".
};

// A self-contained SVG, weighted by time, with the root on top. It needs its script only for zoom
// and search. The tree must not be empty.
void write_flame_graph(const analysis::CallTree& tree, const FlameGraphHeading& heading,
                       const Sink& sink);

// The HTML pages' flame graphs use the next two functions as well, so that all flame graphs order
// and search alike.

// Boxes go from left to right by name, with numbers in order, so that rank 2 precedes rank 10, and
// then by line. A box thus keeps its place from run to run.
bool precedes_in_flame_graph(const profile::Frame& left, const profile::Frame& right);
// JavaScript that defines `frameMatcher`.
std::string_view flame_search_script();

}  // namespace pysample::exporting
