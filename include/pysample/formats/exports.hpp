// Formats for other tools. Each function is false, and writes nothing, if there is no sample.
#pragma once

#include "pysample/formats/inputs.hpp"
#include "pysample/formats/output_file.hpp"

namespace pysample::formats {

// Trace-event JSON, for Perfetto: a process for each rank, a track for each thread, and counters.
bool write_chrome_trace(Inputs& inputs, const Sink& sink);
// Gzipped, with rank, thread and state as labels.
bool write_pprof(Inputs& inputs, const Sink& sink);

}  // namespace pysample::formats
