// The tables of functions and lines. Each has at most `count` rows, and ends at the first row with
// less than `least_share` of the time.
#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

void write_hot_functions(const analysis::Report& report, std::size_t count, double least_share,
                         TextPage& page);
void write_hot_lines(const analysis::Report& report, std::size_t count, double least_share,
                     TextPage& page);

}  // namespace pysample::reporting
