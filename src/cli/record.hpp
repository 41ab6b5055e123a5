#pragma once

#include <string>
#include <vector>

namespace pysample::cli {

// `args` are the words after "record". Returns the exit status, or ends this process by the signal
// that ended the launched program.
int run_record(const std::vector<std::string>& args);

}  // namespace pysample::cli
