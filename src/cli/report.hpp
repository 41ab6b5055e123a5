#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pysample/analysis/view.hpp"

namespace pysample::cli {

// `args` are the words after "report".
int run_report(const std::vector<std::string>& args);

// For the end of `record`, on stderr.
std::string short_report(const std::filesystem::path& recording, const analysis::View& view);

}  // namespace pysample::cli
