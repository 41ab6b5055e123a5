#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pysample/analysis/view.hpp"
#include "pysample/formats/page.hpp"

namespace pysample::cli {

// `args` are the words after "report".
int run_report(const std::vector<std::string>& args);

// For the end of `record`, on stderr.
std::string short_report(const std::filesystem::path& recording, const analysis::View& view);

// As wide as the terminal that `descriptor` is, if it is one.
formats::Page page_for(int descriptor);
// "-" is stdout.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace pysample::cli
