#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

// For each job: its totals, how its ranks and processes spend their time, and its GPUs.
void write_jobs(const analysis::Report& report, bool is_full, TextPage& page);

}  // namespace pysample::reporting
