// The options that choose a view, the same on every command that writes output.
#pragma once

#include "arguments.hpp"
#include "pysample/analysis/view.hpp"

namespace pysample::cli {

po::options_description view_options();

// Throws UsageError for a malformed value.
analysis::View parse_view(const Arguments& arguments);

}  // namespace pysample::cli
