// The parts of the text report that tell of MPI.
#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

void write_efficiency(const analysis::Job& job, TextPage& page);
// Writes nothing if no call's peers are known.
void write_waits(const analysis::Waits& waits, const std::string& indent, TextPage& page);
// The split of each call into waiting and transfer, and the exact counts, in at most `count` rows
// each.
void write_mpi_details(const analysis::Report& report, std::size_t count, TextPage& page);

}  // namespace pysample::reporting
