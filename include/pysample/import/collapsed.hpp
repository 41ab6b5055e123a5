#pragma once

#include <iosfwd>

#include "pysample/analysis/call_tree.hpp"

namespace pysample::importing {

// The format has no times, so each sample is taken to last for py-spy's and pysample's default
// interval.
inline constexpr double kCollapsedSampleSeconds = 0.01;

struct CollapsedStacks {
  analysis::CallTree tree;
  // The first line that ends in no count, or 0. Such lines are left out.
  std::size_t first_bad_line = 0;
};

// These read what pysample, py-spy, Tachyon and perf's scripts write, and throw
// profile::RecordingError beyond the limits.
bool looks_collapsed(std::istream& input);
CollapsedStacks read_collapsed(std::istream& input);

}  // namespace pysample::importing
