#pragma once

#include "pysample/analysis/profiles.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

// speedscope's JSON: one profile for each thread, and then the frames that they share. False, with
// nothing written, if there is no sample.
bool write_speedscope(analysis::Profiles& profiles, const std::string& title, const Sink& sink);

}  // namespace pysample::exporting
