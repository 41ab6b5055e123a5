// What the readers of files with whole stacks, but without a recording, have in common.
#pragma once

#include <optional>

#include "pysample/analysis/call_tree.hpp"

namespace pysample::importing {

struct StackOptions {
  std::optional<double> rate;  // Samples a second, for a file that holds no times.
  bool by_thread = false;      // Whether each stack begins with its thread, if the file names it.
};

struct StackFile {
  analysis::CallTree tree;
  // The first line that ends in no count, or 0. Such lines are left out.
  std::size_t first_bad_line = 0;
  // Set if each line has the counts of two runs. The second is used.
  bool has_two_counts = false;
};

}  // namespace pysample::importing
