// A report, as text and as JSON.
#pragma once

#include "pysample/analysis/report.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

struct TextOptions {
  std::size_t rows = 0;  // Of each table.
  bool is_full =
      false;  // Otherwise the tables and rows that add nothing for this job are left out.
  bool has_view = false;  // The user has chosen some ranks, samples or frames.
};

void write_report(const analysis::Report& report, const TextOptions& options, TextPage& page);
void write_prediction(const analysis::Prediction& prediction,
                      std::span<const analysis::CodeChange> changes, TextPage& page);
// The findings and the hottest lines.
void write_short_report(const analysis::Report& report, TextPage& page);

// Callers first, without branches of under 1%.
void write_tree(const analysis::CallTree& tree, TextPage& page);
void write_bottom_up(const analysis::CallTree& tree, TextPage& page);

std::string report_json(const analysis::Report& report);

}  // namespace pysample::reporting
