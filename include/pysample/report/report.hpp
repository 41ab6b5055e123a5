// A report, as text and as JSON.
#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

void write_report(const analysis::Report& report, std::size_t rows, TextPage& page);
// The findings and the hottest lines.
void write_short_report(const analysis::Report& report, TextPage& page);

// Callers first, without branches of under 1%.
void write_tree(const analysis::CallTree& tree, TextPage& page);
void write_bottom_up(const analysis::CallTree& tree, TextPage& page);

std::string report_json(const analysis::Report& report);

}  // namespace pysample::reporting
