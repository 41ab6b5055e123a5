#pragma once

#include <string>

#include "pysample/analysis/own_code.hpp"

namespace pysample::exporting {

// Boxes go from left to right by name, with numbers in order, so that rank 2 precedes rank 10, and
// then by line. A box thus keeps its place from run to run.
bool precedes_in_flame_graph(const profile::Frame& left, const profile::Frame& right);

// The `Stacks` of flame_tree.js, from which every flame graph in a browser is drawn.
std::string stacks_json(const profile::Stacks& stacks, const analysis::OwnPackages& own);

}  // namespace pysample::exporting
