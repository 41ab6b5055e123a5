#pragma once

#include <iosfwd>

#include "pysample/analysis/call_tree.hpp"

namespace pysample::importing {

// The format has no times. This is py-spy's default interval, and ours.
inline constexpr double kCollapsedSampleSeconds = 0.01;

struct CollapsedStacks {
  analysis::CallTree tree;
  std::size_t first_bad_line = 0;  // Lines that end in no count are left out.
};

// These read what pysample, py-spy, Tachyon and perf's scripts write, and throw
// profile::RecordingError beyond the limits.
bool looks_collapsed(std::istream& input);
CollapsedStacks read_collapsed(std::istream& input);

}  // namespace pysample::importing
