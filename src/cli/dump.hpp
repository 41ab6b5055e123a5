#pragma once

#include <string>
#include <vector>

namespace pysample::cli {

// `args` are the words after "dump".
int run_dump(const std::vector<std::string>& args);

}  // namespace pysample::cli
