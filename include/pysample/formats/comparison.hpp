// A comparison, as text and as JSON.
#pragma once

#include "pysample/analysis/comparison.hpp"
#include "pysample/formats/page.hpp"

namespace pysample::formats {

// One sentence on the wall time.
std::string verdict(const analysis::Comparison& comparison);
void write_comparison(const analysis::Comparison& comparison, std::size_t rows, Page& page);
std::string comparison_json(const analysis::Comparison& comparison);

}  // namespace pysample::formats
