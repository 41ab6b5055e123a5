// The options that choose a view, the same on every command that writes output.
#pragma once

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/variables_map.hpp>

#include "pysample/analysis/view.hpp"

namespace pysample::cli {

// --cpu, -g/--gil, -t/--threads, -F/--function, --no-native, --by-rank, --rank, --thread, --from
// and --to. Parse them without Boost's allow_guessing style, so that no abbreviation is promised.
boost::program_options::options_description view_options();

// Throws UsageError for a malformed value.
analysis::View parse_view(const boost::program_options::variables_map& values);

}  // namespace pysample::cli
