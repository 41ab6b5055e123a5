// A comparison, as text and as JSON.
#pragma once

#include "pysample/analysis/comparison.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

// One sentence on the wall time.
std::string verdict(const analysis::Comparison& comparison);
void write_comparison(const analysis::Comparison& comparison, std::size_t rows, TextPage& page);
std::string comparison_json(const analysis::Comparison& comparison);

}  // namespace pysample::reporting
