// The command that runs on each host for `--job`. It is no part of the user's interface.
#pragma once

#include "../arguments.hpp"
#include "pysample/job/record.hpp"

namespace pysample::cli {

int run_helper(const Words& args);
// The options that make a helper sample as `request` says.
Words helper_options(const job::Request& request);

}  // namespace pysample::cli
