#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/comparison.hpp"
#include "study_output.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

bool has_failed_run(const Comparison& comparison) {
  return std::ranges::any_of(comparison.runs,
                             [](const Run& run) { return !run.failure().empty(); });
}

std::string column_name(const Comparison& comparison, std::size_t run) {
  if (comparison.runs.size() == 2) return run == 0 ? "old" : "new";
  return comparison.study ? comparison.study->values[run].text : fmt::format("run {}", run + 1);
}

// Two versions of a program are compared as two runs are, even if a sweep has made them.
bool is_shown_as_study(const Comparison& comparison) {
  return comparison.study && (comparison.runs.size() > 2 || comparison.study->values[0].number > 0);
}

// A change that rounds to nothing has no direction, and so gets no sign.
std::string signed_text(double change, int digits) {
  const std::string text = fmt::format("{:+.{}f}", change, digits);
  return text.find_first_of("123456789") != std::string::npos ? text : text.substr(1);
}

class Table {
 public:
  Table(const Comparison& comparison, const char* title)
      : is_pair_(comparison.runs.size() == 2),
        unit_(comparison.unit),
        has_failure_(has_failed_run(comparison)) {
    for (std::size_t run = 0; run < comparison.runs.size(); ++run)
      rows_[0].push_back(column_name(comparison, run));
    if (is_pair_) rows_[0].insert(rows_[0].end(), {"change", ""});
    rows_[0].emplace_back(title);
  }

  void add(const Change& change, std::string name) {
    TextPage::Row& row = rows_.emplace_back();
    const int digits = unit_ == Comparison::Unit::Seconds ? 2 : 0;
    for (const double value : change.seconds) row.push_back(fmt::format("{:.{}f}", value, digits));
    if (is_pair_) row.insert(row.end(), {signed_text(change.step(), digits), judgement(change)});
    row.push_back(std::move(name));
  }

  void add(const MemoryChange& change, std::string name) {
    TextPage::Row& row = rows_.emplace_back();
    for (const double bytes : change.peak_bytes) row.push_back(bytes_text(bytes));
    const bool has_fallen = change.step() < 0;
    if (is_pair_) {
      row.insert(row.end(),
                 {fmt::format("{}{}", has_fallen ? '-' : '+', bytes_text(std::abs(change.step()))),
                  !change.is_clear ? "noise"
                  : has_fallen     ? "LESS"
                                   : "MORE"});
    }
    row.push_back(std::move(name));
  }

  [[nodiscard]] TextPage::Row run_names() const {
    return is_pair_ ? TextPage::Row{"old", "new", ""} : rows_[0];
  }
  void write(TextPage& page) const { page.table(rows_, rows_[0].size() - 1); }

 private:
  [[nodiscard]] const char* judgement(const Change& change) const {
    if (has_failure_) return "";
    if (!change.is_clear) return change.is_in_doubt ? "unclear" : "noise";
    if (unit_ == Comparison::Unit::Seconds) return change.step() < 0 ? "FASTER" : "SLOWER";
    return change.step() < 0 ? "LESS" : "MORE";
  }

  bool is_pair_;
  Comparison::Unit unit_;
  bool has_failure_;  // A run that fails early is not faster.
  std::vector<TextPage::Row> rows_{{}};
};

void write_functions(const Comparison& comparison, Change FunctionChange::*part, std::size_t count,
                     TextPage& page) {
  const bool is_total = part == &FunctionChange::total;
  std::vector<const FunctionChange*> all;
  for (const FunctionChange& function : comparison.functions) {
    if (std::ranges::max((function.*part).seconds) > 0 &&
        (!is_total || is_user_code(function.frame)))
      all.push_back(&function);
  }
  if (all.empty()) return;
  std::ranges::stable_sort(all, std::greater(), [&](const FunctionChange* function) {
    const Change& change = function->*part;
    if (comparison.runs.size() > 2) return std::pair(false, std::ranges::max(change.seconds));
    return std::pair(change.is_clear, std::abs(change.step()));
  });
  page.heading(is_total ? "Your functions, with what they call" : "Functions by their own time");
  Table table(comparison, "function");
  for (const FunctionChange* function : std::span(all).first(std::min(all.size(), count)))
    table.add(function->*part, short_label(function->frame));
  table.write(page);
}

void write_memory_changes(const Comparison& comparison, std::size_t count, TextPage& page) {
  // A line that never holds this share of the sum is left out.
  constexpr double kLeastShare = 0.001;
  if (comparison.memory.empty()) return;
  page.heading("Memory held at the peak");
  Table table(comparison, "line");
  const MemoryChange& all = comparison.memory.front();
  table.add(all, "all lines");
  for (const MemoryChange& line : first_of(comparison.memory, count + 1).subspan(1)) {
    if (std::ranges::max(line.peak_bytes) > kLeastShare * std::ranges::max(all.peak_bytes))
      table.add(line, line.site.name());
  }
  table.write(page);
}

void write_gpus(const Comparison& comparison, TextPage& page) {
  using profile::GpuMetric;
  if (std::ranges::none_of(comparison.runs, [](const Run& run) { return run.gpu.has_value(); }))
    return;
  page.heading("GPUs, as whole devices");
  std::vector<TextPage::Row> rows{Table(comparison, "").run_names()};
  for (const GpuMetric metric :
       {GpuMetric::Utilization, GpuMetric::SmActive, GpuMetric::SmOccupancy, GpuMetric::Fp32Active,
        GpuMetric::TensorActive, GpuMetric::MemoryUsed}) {
    TextPage::Row& row = rows.emplace_back();
    for (const Run& run : comparison.runs)
      row.push_back(run.gpu.value_or(GpuSummary()).text(metric));
    row.emplace_back(kGpuMetricNames.at(static_cast<std::size_t>(metric)).label);
  }
  page.table(rows, comparison.runs.size());
}

void write_efficiencies(const Comparison& comparison, TextPage& page) {
  std::vector<TextPage::Row> rows{Table(comparison, "").run_names()};
  const auto add = [&](const char* name, const std::function<std::string(const Run&)>& cell) {
    TextPage::Row& row = rows.emplace_back();
    std::ranges::transform(comparison.runs, std::back_inserter(row), cell);
    row.emplace_back(name);
  };
  const auto add_efficiency = [&](const char* name, Ratio Efficiency::*part) {
    add(name,
        [&](const Run& run) { return run.efficiency ? ((*run.efficiency).*part).text() : "-"; });
  };
  if (std::ranges::any_of(comparison.runs,
                          [](const Run& run) { return run.efficiency.has_value(); })) {
    add_efficiency("parallel efficiency", &Efficiency::parallel);
    add_efficiency("load balance", &Efficiency::load_balance);
    add_efficiency("communication efficiency", &Efficiency::communication);
  }
  if (rows.size() == 1) return;
  page.heading("Efficiency");
  page.table(rows, comparison.runs.size());
}

void write_line_changes(const Comparison& comparison, std::size_t count, TextPage& page) {
  if (comparison.lines.empty()) return;
  page.heading("Your lines; a wait counts for its cause");
  Table table(comparison, "line");
  for (const auto& [site, change] : first_of(comparison.lines, count))
    table.add(change, site.name_with_callee());
  table.write(page);
}

void write_paces(const Comparison& comparison, std::size_t count, TextPage& page) {
  if (comparison.paces.empty()) return;
  page.heading("Steps and named tasks: how many, and the length of a usual one");
  std::vector<TextPage::Row> rows{Table(comparison, "").run_names()};
  for (const PaceChange& change : first_of(comparison.paces, count)) {
    TextPage::Row& row = rows.emplace_back();
    for (const Pace& pace : change.paces)
      row.push_back(pace.count > 0 ? fmt::format("{} x {}", pace.count, length_text(pace.median))
                                   : seconds_text(pace.seconds));
    row.push_back((change.is_task ? "task " : "loop in ") + change.name);
  }
  page.table(rows, comparison.runs.size());
}

void write_run_names(const Comparison& comparison, TextPage& page) {
  for (std::size_t index = 0; index < comparison.runs.size(); ++index) {
    const Run& run = comparison.runs[index];
    std::string text = run.name;
    if (run.repeats.size() > 1) {
      text += fmt::format(" (the mean of {} runs)", run.repeats.size());
    } else if (const std::size_t ranks = run.repeats.empty() ? run.ranks : run.repeats[0].ranks;
               ranks > 1) {
      text += fmt::format(" ({} ranks)", ranks);
    }
    if (!run.failure().empty()) text += ", which " + run.failure();
    page.paragraph(text, fmt::format("  {}: ", profile::printable(column_name(comparison, index))));
  }
}

std::string verdict_without_times(const Comparison& comparison) {
  if (comparison.unit == Comparison::Unit::Percent)
    return "A run holds no times, so only the functions' shares are compared.";
  return fmt::format("The runs hold no times. The {} one has {:.0f} samples against {:.0f}.",
                     comparison.runs.size() == 2 ? "new" : "last", comparison.wall.seconds.back(),
                     comparison.wall.seconds.front());
}

std::string unit_heading(const Comparison& comparison) {
  if (comparison.unit == Comparison::Unit::Percent) return "Percent of each run";
  const std::string unit = comparison.unit == Comparison::Unit::Samples ? "Samples" : "Seconds";
  return std::ranges::max(comparison.runs, {}, &Run::ranks).ranks > 1 ? unit + " of an average rank"
                                                                      : unit;
}

}  // namespace

std::string verdict(const Comparison& comparison, const Gate* gate) {
  if (gate != nullptr) return gate_sentence(*gate, comparison);
  for (const Run& run : comparison.runs) {
    if (!run.failure().empty())
      return fmt::format("{} {}, so the times do not compare.", run.name, run.failure());
  }
  if (comparison.study && is_shown_as_study(comparison)) return study_verdict(*comparison.study);
  if (comparison.unit != Comparison::Unit::Seconds) return verdict_without_times(comparison);
  const Change& wall = comparison.wall;
  const std::string times = fmt::format("{} against {}", seconds_text(wall.seconds.back()),
                                        seconds_text(wall.seconds.front()));
  const char* which = comparison.runs.size() == 2 ? "new" : "last";
  if (!wall.is_clear) return fmt::format("The {} run takes about as long: {}.", which, times);
  return fmt::format("The {} run takes {} {} time: {}.", which,
                     percent_text(std::abs(wall.step()), wall.seconds.front()),
                     wall.step() < 0 ? "less" : "more", times);
}

void write_comparison(const Comparison& comparison, const Gate* gate, std::size_t rows,
                      TextPage& page) {
  const Study* study =
      is_shown_as_study(comparison) && comparison.study ? &*comparison.study : nullptr;
  page.paragraph(verdict(comparison, gate), "");
  if (study == nullptr || !comparison.is_sweep || comparison.runs.size() == 2)
    write_run_names(comparison, page);
  for (const std::string& run : comparison.left_out)
    page.paragraph(fmt::format("Left out: {}.", run));
  if (study != nullptr) write_study(*study, rows, page);
  page.heading(unit_heading(comparison));
  Table table(comparison, "");
  table.add(comparison.wall, comparison.unit == Comparison::Unit::Seconds ? "wall time" : "in all");
  for (std::size_t index = 0; index < comparison.activities.size(); ++index) {
    if (std::ranges::max(comparison.activities[index].seconds) > 0)
      table.add(comparison.activities[index], kActivityNames.at(index).label);
  }
  if (comparison.peak && study == nullptr) table.add(*comparison.peak, "peak memory");
  table.write(page);
  write_efficiencies(comparison, page);
  write_paces(comparison, rows, page);
  write_gpus(comparison, page);
  write_memory_changes(comparison, rows, page);
  if (study == nullptr) write_line_changes(comparison, rows, page);
  if (study == nullptr || !comparison.is_sweep) {
    write_functions(comparison, &FunctionChange::total, rows, page);
    write_functions(comparison, &FunctionChange::self, rows, page);
  }
  if (study != nullptr) write_request(*study, page);
}

}  // namespace pysample::reporting
