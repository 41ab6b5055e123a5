#pragma once

#include "pysample/analysis/profiles.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

// Gzipped, with rank, thread, state and a sample's attributes as labels. False, with
// nothing written, if there is no sample.
bool write_pprof(analysis::Profiles& profiles, const Sink& sink);

}  // namespace pysample::exporting
