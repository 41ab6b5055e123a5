#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <sstream>

#include "hotspots_text.hpp"
#include "job_text.hpp"
#include "memory_text.hpp"
#include "mpi_text.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/report.hpp"
#include "steps_output.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

// These keep a report of any job to a few screens.
constexpr std::size_t kShortRows = 3;
constexpr std::size_t kLoopsShown = 2;
constexpr std::size_t kLinesBesidePath = 5;
// Without --full, a table ends at the first row with less than this share of the time.
constexpr double kLeastShareOfRow = 0.03;
constexpr std::size_t kLeastFindingsShown = 20;
constexpr double kLeastSavingShown = 0.05;  // In seconds.
// A line with less I/O time than this has only a few samples, which give no rate.
constexpr double kLeastIoSeconds = 0.05;

void write_code(const std::string& code, TextPage& page) {
  constexpr std::string_view kIndent = "        ";
  std::istringstream lines(code);
  for (std::string line; std::getline(lines, line);)
    page.line(std::string(kIndent) + page.fitted(line, kIndent.size()));
}

void write_findings(const Report& report, std::size_t count, TextPage& page) {
  page.heading("Findings");
  for (const Job& job : first_of(report.jobs, kMaxJobSections)) {
    if (job.exit().value_or(profile::CommandExit()).is_failure())
      page.paragraph(
          fmt::format("{} {}, so it may not have done all its work.",
                      report.jobs.size() > 1 ? fmt::format("Job {}", job.index + 1) : "The run",
                      job.failure()));
  }
  if (report.findings.empty()) page.paragraph(report.summary);
  std::size_t index = 0;
  for (const Finding& finding : first_of(report.findings, count)) {
    std::string title = finding.kind;
    if (!finding.pattern.empty()) title += fmt::format(" ({})", finding.pattern);
    if (finding.saving >= kLeastSavingShown && finding.kind != "stuck")
      title += fmt::format(", could save up to {}", seconds_text(finding.saving));
    if (report.jobs.size() > 1 && finding.jobs.size() == 1)
      title += fmt::format(", in job {}", finding.jobs[0] + 1);
    page.paragraph(title, fmt::format("{:2}. ", ++index));
    page.paragraph(finding.message, "    ");
    write_code(finding.source, page);
    page.paragraph("Remedy: " + finding.remedy, "    ");
    write_code(finding.rewrite, page);
  }
  if (report.findings.size() > count)
    page.paragraph(fmt::format("And {} more.", report.findings.size() - count));
}

void write_critical_path(const Report& report, TextPage& page) {
  if (report.critical_lines.empty()) return;
  page.heading("The critical path: the lines that the end waits for");
  Rows rows{{"s", "", "gain if halved", "line"}};
  for (const CriticalLine& line : report.critical_lines) {
    rows.push_back({seconds_cell(line.seconds),
                    line.is_on_path ? percent_text(line.seconds, line.wall) : "-",
                    line.is_on_path ? seconds_text(line.gain_if_halved) : "none",
                    line.site.name_with_callee()});
  }
  page.table(rows, 3);
  if (!report.critical_lines.back().is_on_path)
    page.paragraph("A line with the gain \"none\" is busy, but nothing was seen to wait for it.");
}

void write_blind_spots(const Report& report, TextPage& page) {
  for (const Job& job : first_of(report.jobs, kMaxJobSections)) {
    for (const std::string& note : blind_spots(job)) {
      page.line("");
      page.paragraph(report.jobs.size() > 1 ? fmt::format("Job {}: {}", job.index + 1, note)
                                            : note);
    }
  }
}

void write_calls(const Report& report, Activity activity, std::size_t count, double least,
                 TextPage& page) {
  std::vector<CallRow> all = call_rows(report.jobs, activity);
  std::erase_if(all, [&](const CallRow& row) { return row.seconds < least; });
  if (all.empty()) return;
  page.heading(activity == Activity::Mpi ? "MPI time by call and line, in seconds"
                                         : "Waits for the GPU by call and line, in seconds");
  Rows rows{{"total", "ranks", "min", "mean", "max", "(rank)", "call"}};
  for (const CallRow& row : first_of(all, count)) {
    rows.push_back(
        {seconds_cell(row.seconds), std::to_string(row.ranks.size()), seconds_cell(row.least),
         seconds_cell(row.seconds / static_cast<double>(row.ranks.size())), seconds_cell(row.most),
         fmt::format("({})", row.most_rank), call_label(report, row, row.site.call)});
  }
  page.table(rows, 6);
}

void write_data(const Report& report, std::size_t count, double least, TextPage& page) {
  const SiteCosts costs = costs_by_line(all_of(report.jobs));
  std::vector<std::pair<Site, SiteCost>> lines(costs.begin(), costs.end());

  std::ranges::stable_sort(lines, std::greater(),
                           [](const auto& line) { return line.second.time[Activity::Io]; });
  Rows io{{"s", "read", "written", "a second", "line"}};
  for (const auto& [site, cost] : first_of(lines, count)) {
    const double seconds = cost.time[Activity::Io];
    if (seconds < std::max(least, kLeastIoSeconds)) break;
    io.push_back({seconds_cell(seconds), bytes_text(cost.bytes_read),
                  bytes_text(cost.bytes_written),
                  bytes_text((cost.bytes_read + cost.bytes_written) / seconds), site.name()});
  }
  if (io.size() > 1) {
    page.heading("I/O by line");
    page.table(io, 4);
  }
  if (!write_allocations(report, 2 * count, page)) write_growth(costs, count, page);
}

}  // namespace

void write_report(const Report& report, const TextOptions& options, TextPage& page) {
  const std::size_t rows = options.rows;
  const bool is_full = options.is_full || report.jobs.empty();
  const double least_share = is_full ? 0 : kLeastShareOfRow;
  double least = 0;
  for (const Job& job : report.jobs) least += least_share * job.time().total();
  if (!report.jobs.empty())
    write_findings(report, std::max<std::size_t>(rows, kLeastFindingsShown), page);
  write_critical_path(report, page);
  write_blind_spots(report, page);
  write_jobs(report, is_full, page);
  write_calls(report, Activity::Mpi, rows, least, page);
  if (is_full || std::ranges::count(report.findings, "communication", &Finding::kind) > 0)
    write_mpi_details(report, rows, page);
  write_calls(report, Activity::Gpu, rows, least, page);
  write_steps(report, is_full ? rows : kLoopsShown, page);
  write_tasks(report, rows, is_full, page);
  write_hot_functions(report, rows, least_share, page);
  // The critical path has the lines that matter, but it takes no notice of a view's choice.
  const bool has_path = !is_full && !report.critical_lines.empty() && !options.has_view;
  write_hot_lines(report, has_path ? std::min(rows, kLinesBesidePath) : rows,
                  has_path ? least_share : 0, page);
  write_data(report, rows / 2 + 1, least, page);
  if (!is_full) {
    page.line("");
    page.paragraph(
        "--full has all tables, and --what-if NAME=0.5 predicts what a change would gain.", "");
  }
  if (!report.jobs.empty()) return;
  page.line("");
  page.paragraph(
      "Findings and the tables of ranks, MPI and I/O need a recording by `pysample record`.", "");
}

void write_prediction(const Prediction& prediction, std::span<const CodeChange> changes,
                      TextPage& page) {
  std::vector<std::string> parts;
  for (const auto& [name, factor] : changes)
    parts.push_back(
        fmt::format("{} took {}", name,
                    factor == 0 ? "no time" : fmt::format("{:g}% of its time", 100 * factor)));
  page.heading("What if");
  const std::string condition =
      fmt::format("If {}, the run of {}", fmt::join(parts, " and "), seconds_text(prediction.wall));
  if (const auto& range = prediction.range) {
    const double gain = prediction.wall - range->likely;
    page.paragraph(fmt::format("{} would take about {} ({} to {}). That is {} or {} {}.", condition,
                               seconds_text(range->likely), seconds_text(range->low),
                               seconds_text(range->high), seconds_text(std::abs(gain)),
                               percent_text(std::abs(gain), prediction.wall),
                               gain < 0 ? "more" : "less"));
  } else {
    page.paragraph(condition + " would take an unknown time.");
  }
  if (!prediction.note.empty()) page.paragraph(prediction.note);
}

void write_short_report(const Report& report, TextPage& page) {
  if (!report.findings.empty()) write_findings(report, kShortRows, page);
  write_hot_lines(report, kShortRows + 2, 0, page);
  write_allocations(report, kShortRows, page);
  write_blind_spots(report, page);
}

}  // namespace pysample::reporting
