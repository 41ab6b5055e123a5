#pragma once

#include <string>
#include <vector>

namespace pysample::cli {

// `args` are the words after "diff".
int run_diff(const std::vector<std::string>& args);

}  // namespace pysample::cli
