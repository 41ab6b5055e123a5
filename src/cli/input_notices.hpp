// The messages about problems that were found while reading the inputs.
#pragma once

#include <string>
#include <vector>

#include "pysample/import/inputs.hpp"

namespace pysample::cli {

// Prints the notices, with only the first few of each kind in full.
void print_notices(const importing::Inputs& inputs);

// Why `inputs` gave no sample, and what to do about it.
std::string explain_no_samples(const importing::Inputs& inputs, const analysis::View& view,
                               const std::vector<std::filesystem::path>& paths);

}  // namespace pysample::cli
