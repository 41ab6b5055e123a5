#pragma once

#include <string>
#include <vector>

namespace pysample::cli {

// `args` are the words after "top".
int run_top(const std::vector<std::string>& args);

}  // namespace pysample::cli
