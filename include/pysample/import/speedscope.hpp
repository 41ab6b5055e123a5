#pragma once

#include <string_view>

#include "pysample/import/stack_file.hpp"

namespace pysample::importing {

// `start` and `end` are a file's first and last few thousand bytes.
bool looks_like_speedscope(std::string_view start, std::string_view end);
// Reads sampled and evented profiles. Throws profile::RecordingError if the text is malformed.
StackFile decode_speedscope(std::string_view text, const StackOptions& options = {});

}  // namespace pysample::importing
