// How frames are named in the outputs. The results are still raw bytes.
#pragma once

#include <string>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/profile/model.hpp"

namespace pysample::formats {

// The name alone; a built-in function's is in braces, as pstats prints it.
std::string display_name(const profile::Frame& frame);
// `name (file:line)` for Python, `symbol (library)` for native code, otherwise the name.
std::string frame_label(const profile::Frame& frame);
// As frame_label, with a file's name but not its folder.
std::string short_label(const profile::Frame& frame);
std::string short_label(const analysis::FunctionKey& function);

const char* kind_name(profile::FrameKind kind);
const char* state_name(profile::ThreadState state);

// `file:line`, or the file alone if the line is unknown.
std::string source_location(const profile::Frame& frame);

}  // namespace pysample::formats
