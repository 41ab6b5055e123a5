#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

// The lines that hold the most memory. False, with nothing written, if no rank has allocations.
bool write_allocations(const analysis::Report& report, std::size_t count, TextPage& page);
// The lines that ran while the resident memory grew.
void write_growth(const analysis::SiteCosts& costs, std::size_t count, TextPage& page);
void write_peak(const analysis::Job& job, std::size_t host_count, TextPage& page);

}  // namespace pysample::reporting
