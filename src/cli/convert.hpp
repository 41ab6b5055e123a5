// The commands that turn profiles into other formats. `args` are the words after their names.
#pragma once

#include <string>
#include <vector>

namespace pysample::cli {

int run_convert(const std::vector<std::string>& args);
int run_flame(const std::vector<std::string>& args);

}  // namespace pysample::cli
