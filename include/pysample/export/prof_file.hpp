// A .prof file: a pstats dict, followed by the recording that it sums up.
#pragma once

#include <filesystem>
#include <string>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/view.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::exporting {

// The dict that stands before a growing recording. Its one entry says that the file is unfinished.
std::string unfinished_pstats();

// Writes the dict of `graph`, then the recording in the file `source`, byte for byte.
void write_prof_file(const analysis::CallGraph& graph, const std::filesystem::path& source,
                     const Sink& sink);

// Replaces the placeholder dict by the real one for `view`, in one rename; the recording's bytes
// stay as they are. On any failure the file is untouched, and a std::runtime_error names the file
// and the cause. Returns false if the view holds no sample. `totals` can save reading the file.
bool finish_prof_file(const std::filesystem::path& path, const analysis::View& view,
                      const profile::StackTotals* totals = nullptr);

}  // namespace pysample::exporting
