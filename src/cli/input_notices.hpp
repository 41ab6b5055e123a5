// The messages about problems that were found while reading the inputs.
#pragma once

#include <string>
#include <vector>

#include "pysample/import/inputs.hpp"

namespace pysample::cli {

// Prints the notices, with only the first few of each kind in full. `shows_samples` says that the
// output gives no seconds for the files that hold no times.
void print_notices(const importing::Inputs& inputs, bool shows_samples);

// Why `inputs` gave no sample, and what to do about it.
std::string explain_no_samples(const importing::Inputs& inputs, const analysis::View& view,
                               const std::vector<std::filesystem::path>& paths);

}  // namespace pysample::cli
