#pragma once

#include "pysample/analysis/profiles.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

// Trace-event JSON, for Perfetto: a process for each rank, a track for each thread, and counters.
// False, with nothing written, if there is no sample.
bool write_chrome_trace(analysis::Profiles& profiles, const Sink& sink);

}  // namespace pysample::exporting
