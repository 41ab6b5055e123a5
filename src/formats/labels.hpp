// How frames are named in the outputs. The results are still raw bytes.
#pragma once

#include <string>

#include "pysample/profile/model.hpp"

namespace pysample::formats {

// The name alone; a built-in function's is in braces, as pstats prints it.
std::string display_name(const profile::Frame& frame);
// `name (file:line)` for Python, `symbol (library)` for native code, otherwise the name.
std::string frame_label(const profile::Frame& frame);
// `file:line`, or the file alone if the line is unknown.
std::string source_location(const profile::Frame& frame);

}  // namespace pysample::formats
