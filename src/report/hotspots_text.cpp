#include "hotspots_text.hpp"

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/source_files.hpp"
#include "pysample/analysis/wording.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

void write_sample_counts(const std::vector<const Function*>& functions, double whole,
                         std::size_t count, TextPage& page) {
  Rows rows{{"self samples", "", "total samples", "function"}};
  for (const Function* function : first_of(functions, count)) {
    const Cost& cost = function->cost;
    if (cost.self <= 0) break;
    rows.push_back({std::to_string(samples_in(cost.self)), percent_text(cost.self, whole),
                    std::to_string(samples_in(cost.cumulative)), short_label(function->key)});
  }
  page.table(rows, 3);
}

}  // namespace

void write_hot_functions(const Report& report, std::size_t count, double least_share,
                         TextPage& page) {
  // Unknown time may be work, so it ranks a function as work does.
  const auto busy = [](const Function* function) {
    return std::max(0.0, function->cost.self - function->cost.waiting);
  };
  std::vector<const Function*> all = function_rows(report.graph);
  std::ranges::stable_sort(all, std::greater(), busy);
  double whole = 0, unknown = 0;
  for (const Function* function : all) {
    whole += busy(function);
    unknown += function->cost.unknown;
  }
  page.heading("Hotspots by function");
  if (report.tree.lacks_times) {
    write_sample_counts(all, whole, count, page);
    return;
  }
  // Only a recording tells work from waiting.
  const bool has_waits = !report.jobs.empty();
  Rows rows{{has_waits ? "work s" : "self s", "unknown s", "", "waiting s", "total s",
             report.jobs.empty() && report.tree.estimated ? "calls" : "samples", "function"}};
  for (const Function* function : first_of(all, count)) {
    const Cost& cost = function->cost;
    if (cost.self <= 0 || (rows.size() > 1 && busy(function) < least_share * whole)) break;
    rows.push_back({seconds_cell(std::max(0.0, busy(function) - cost.unknown)),
                    seconds_cell(cost.unknown), percent_text(busy(function), whole),
                    seconds_cell(cost.waiting), seconds_cell(cost.cumulative),
                    std::to_string(cost.calls), short_label(function->key)});
  }
  if (!has_waits) drop_column(rows, 3);
  if (!is_worth_a_column(unknown, whole)) drop_column(rows, 1);
  page.table(rows, rows.front().size() - 1);
}

void write_hot_lines(const Report& report, std::size_t count, double least_share, TextPage& page) {
  const std::vector<LineRow> all = line_rows(report.tree, report.own);
  if (all.empty() || report.tree.estimated) return;
  const Weight whole = report.tree.total();
  page.heading("Hotspots by line, with the libraries that each calls");
  const bool lacks_times = report.tree.lacks_times;
  SourceFiles sources(report.start);
  Rows rows{{lacks_times ? "samples" : "s", "", "Python", "native", "system", "waiting", "unknown",
             "line"}};
  for (const auto& [site, weight] : first_of(all, count)) {
    if (rows.size() > 1 && weight.seconds < least_share * whole.seconds) break;
    TextPage::Row& row = rows.emplace_back();
    row = {lacks_times ? std::to_string(weight.samples) : seconds_cell(weight.seconds),
           percent_text(weight.seconds, whole.seconds)};
    for (const double part :
         {weight.python, weight.native, weight.system, weight.waiting, weight.unknown})
      row.push_back(percent_text(part, weight.seconds));
    row.push_back(site.name_with_callee());
  }
  constexpr std::ptrdiff_t kFirstPart = 2, kUnknownPart = 6;
  if (!is_worth_a_column(whole.unknown, whole.seconds)) drop_column(rows, kUnknownPart);
  // Only a recording tells these parts apart.
  for (auto column = kUnknownPart; report.jobs.empty() && column-- > kFirstPart;)
    drop_column(rows, column);
  std::vector<std::string> notes{""};
  for (const LineRow& row : first_of(all, rows.size() - 1))
    notes.push_back(sources.line(row.site.file, row.site.line));
  page.table(rows, rows.front().size() - 1, notes);
}

}  // namespace pysample::reporting
