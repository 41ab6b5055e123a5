// The options that choose a view, the same on every command that writes output.
#pragma once

#include "arguments.hpp"
#include "pysample/analysis/view.hpp"

namespace pysample::cli {

po::options_description view_options();

// Throws UsageError for a malformed value.
analysis::View parse_view(const Arguments& arguments);

// These two are for the commands that read files, and add --rate. `run` counts among the `runs`
// that `diff` compares.
po::options_description input_options();
analysis::View parse_input_view(const Arguments& arguments, std::size_t run = 0,
                                std::size_t runs = 1);

}  // namespace pysample::cli
