// A .prof file: a pstats dict, followed by the recording that it sums up.
#pragma once

#include <filesystem>
#include <string>

#include "pysample/analysis/view.hpp"

namespace pysample::formats {

// The dict that stands before a growing recording. Its one entry says that the file is unfinished.
std::string unfinished_pstats();

// Replaces the dict by the real one for `view`, in one rename; the recording's bytes stay as they
// are. On any failure the file is untouched, and a std::runtime_error names it and the cause.
void finish_prof_file(const std::filesystem::path& path, const analysis::View& view);

}  // namespace pysample::formats
