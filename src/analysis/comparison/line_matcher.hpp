#pragma once

#include "pysample/analysis/comparison.hpp"

namespace pysample::analysis {

// The mean seconds of each line in each run, under its place in the last run that has it. Unless
// the runs `are_of_same_code`, a file may have another name, and lines may have moved.
std::map<Site, std::vector<double>> match_lines(std::span<const Run> runs, bool are_of_same_code);

}  // namespace pysample::analysis
