#pragma once

#include <iosfwd>

#include "pysample/import/stack_file.hpp"

namespace pysample::importing {

// These read what pysample, py-spy, Austin, Tachyon and perf's scripts write, and throw
// profile::RecordingError beyond the limits.
bool looks_collapsed(std::istream& input);
StackFile read_collapsed(std::istream& input, const StackOptions& options = {});

}  // namespace pysample::importing
