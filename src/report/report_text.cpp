#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>
#include <sstream>

#include "memory_text.hpp"
#include "mpi_text.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/source_files.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/report.hpp"
#include "steps_output.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using profile::Counter;
using Rows = std::vector<TextPage::Row>;

// These keep a report of any job to a few screens.
constexpr std::size_t kMaxRankRows = 16;
constexpr std::size_t kShortRows = 3;
constexpr std::size_t kLoopsShown = 2;
constexpr std::size_t kLinesBesidePath = 5;
constexpr std::size_t kLongestProcessName = 16;
// Without --full, a table ends at the first row with less than this share of the time.
constexpr double kLeastShareOfRow = 0.03;
constexpr std::size_t kLeastFindingsShown = 20;
constexpr double kLeastSavingShown = 0.05;  // In seconds.
constexpr double kLeastChildrenShare = 0.02;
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

// A column of unknown time is shown only if that time does not round to 0%.
bool is_worth_a_column(double unknown, double whole) { return unknown > 0.005 * whole; }

void drop_column(Rows& rows, std::ptrdiff_t column) {
  for (TextPage::Row& row : rows) row.erase(row.begin() + column);
}

std::string rate_text(const Job& job) {
  const double full_rate =
      1 / std::max(profile::in_seconds(job.ranks.front().header.interval), 1e-6);
  if (std::ranges::all_of(job.ranks, [](const RankSummary& rank) { return rank.skipped == 0; }))
    return fmt::format("{:g} Hz", full_rate);
  return fmt::format("{:.3g} Hz (thinned from {:g} Hz on crowded cores)", 1 / job.interval(),
                     full_rate);
}

void write_slurm_use(const Job& job, TextPage& page) {
  const auto use = slurm_use(job);
  if (!use) return;
  std::string text = fmt::format("of the Slurm job's request, it used {} of {}",
                                 percent_text(use->share_of_cores, 1), counted(use->cores, "core"));
  if (const auto share = use->share_of_memory)
    text +=
        fmt::format(", {} of {} a host", percent_text(*share, 1), bytes_text(use->memory_bytes));
  if (const auto share = use->share_of_time)
    text += fmt::format(", {} of {:.0f} minutes", percent_text(*share, 1), use->seconds / 60);
  page.paragraph(text);
}

void write_totals(const Job& job, TextPage& page) {
  const RankSummary& first = job.ranks.front();
  std::set<std::string> hosts;
  double samples = 0, ticks = 0, missed = 0, profiler = 0, children = 0;
  std::size_t incomplete = 0;
  for (const RankSummary& rank : job.ranks) {
    hosts.insert(rank.header.host);
    samples += static_cast<double>(rank.samples);
    ticks += static_cast<double>(rank.ticks);
    missed += static_cast<double>(rank.missed);
    profiler += profile::in_seconds(rank.profiler_cpu);
    children += rank.compiled_children_cpu;
    incomplete += rank.complete ? 0 : 1;
  }
  const std::string command = shortened(
      fmt::to_string(fmt::join(first.main_process().process.command, " ")), 2 * page.width());
  page.paragraph(fmt::format("{}, {}on {}{}", command,
                             job.has_launcher() ? counted(job.ranks.size(), "rank") + " " : "",
                             hosts.size() == 1 ? first.header.host : counted(hosts.size(), "host"),
                             incomplete > 0 ? " (incomplete)" : ""));
  const Split time = job.time();
  page.paragraph(
      fmt::format("real {}, user {}, system {}; start-up {}{}", seconds_text(job.real_seconds()),
                  seconds_text(job.total(Counter::UserTime) / 1e6),
                  seconds_text(job.total(Counter::SystemTime) / 1e6),
                  seconds_text(time[Activity::Startup] / static_cast<double>(job.ranks.size())),
                  job.has_launcher() ? " a rank" : ""));
  page.paragraph(fmt::format("read {}, wrote {}; {:.0f} context switches, {:.0f} major faults",
                             bytes_text(job.total(Counter::BytesRead)),
                             bytes_text(job.total(Counter::BytesWritten)),
                             job.total(Counter::ContextSwitches), job.total(Counter::MajorFaults)));
  std::set<std::string> clocks;
  for (const RankSummary& rank : job.ranks) {
    if (rank.header.clock_lead != profile::Micros())
      clocks.insert(fmt::format("{} {:+.2f} s", rank.header.host,
                                profile::in_seconds(rank.header.clock_lead)));
  }
  if (!clocks.empty()) page.paragraph("corrected for clocks that were off: " + names_text(clocks));
  write_peak(job, hosts.size(), page);
  write_slurm_use(job, page);
  page.paragraph(fmt::format(
      "{:.0f} samples of {} at {}, {:.0f} missed; pysample's own CPU time: {}", ticks,
      counted(std::lround(samples / ticks * static_cast<double>(job.ranks.size())), "thread"),
      rate_text(job), missed,
      profiler > 0 && first.is_part ? seconds_text(profiler) + " in the whole run"
      : profiler > 0
          ? fmt::format("{} ({:.1f}% of {})", seconds_text(profiler),
                        100 * profiler / job.real_seconds() / static_cast<double>(job.cores()),
                        counted(job.cores(), "core"))
          : "unknown"));
  write_efficiency(job, page);
  if (children > kLeastChildrenShare * time.total())
    page.paragraph(
        fmt::format("child processes used {} of CPU besides: they were not Python, or ended "
                    "between two samples",
                    seconds_text(children)));
  if (!first.has_frames_of_running_threads()) {
    page.paragraph(fmt::format(
        "Recorded without the native frames of running threads, so {} as Python.",
        !job.shows_mpi() && job.has_launcher() ? "it cannot see MPI. MPI and most I/O count"
                                               : "native code and most I/O count"));
  }
}

TextPage::Row rank_row(std::string name, const Split& time, double cpu, double peak,
                       double ranks = 1) {
  TextPage::Row row{std::move(name), seconds_cell(time.total() / ranks)};
  for (const double seconds : std::span(time.seconds).first(kRankActivityCount))
    row.push_back(percent_text(seconds, time.total()));
  row.push_back(percent_text(cpu, time.total()));
  row.push_back(bytes_text(peak / ranks));
  return row;
}

Rows split_heading(const char* title) {
  Rows rows{{title, "wall s"}};
  for (const ActivityName& name : std::span(kActivityNames).first(kRankActivityCount))
    rows[0].emplace_back(name.label);
  rows[0].insert(rows[0].end(), {"CPU", "peak"});
  return rows;
}

void write_split(Rows rows, const Job& job, bool shows_unknown, TextPage& page) {
  constexpr std::ptrdiff_t kFirstActivityColumn = 2;
  if (!shows_unknown) drop_column(rows, kFirstActivityColumn + static_cast<int>(Activity::Unknown));
  // In 80 characters there is no room for columns that the job does not use.
  for (const Activity activity : {Activity::Gpu, Activity::Mpi}) {
    if (job.time()[activity] == 0)
      drop_column(rows, kFirstActivityColumn + static_cast<int>(activity));
  }
  page.line("");
  page.table(rows);
}

// A row stands for an average process of its kind.
void write_processes(const Job& job, TextPage& page) {
  struct Kind {
    Split time;
    double cpu = 0;
    std::size_t count = 0;
  };
  std::map<std::string, Kind> kinds;
  for (const RankSummary& rank : job.ranks) {
    for (const ProcessSummary& process : rank.processes) {
      Kind& kind = kinds[process.role];
      kind.time += process.time;
      kind.cpu += process.usage.cpu_seconds();
      ++kind.count;
    }
  }
  if (std::ranges::all_of(job.ranks,
                          [](const RankSummary& rank) { return rank.processes.size() == 1; }))
    return;
  std::vector<std::pair<std::string, Kind>> sorted(kinds.begin(), kinds.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& kind) { return kind.second.cpu; });
  Rows rows = split_heading("processes");
  for (const auto& [name, kind] : first_of(sorted, kMaxRankRows / 2)) {
    rows.push_back(rank_row(fmt::format("{} {}", kind.count, shortened(name, kLongestProcessName)),
                            kind.time, kind.cpu, 0, static_cast<double>(kind.count)));
  }
  // The processes share pages, so their peaks would mislead.
  drop_column(rows, std::ssize(rows.front()) - 1);
  write_split(std::move(rows), job,
              is_worth_a_column(job.time()[Activity::Unknown], job.time().total()), page);
}

void write_ranks(const Job& job, std::size_t limit, TextPage& page) {
  Rows rows = split_heading("rank");
  std::vector<const RankSummary*> shown = all_of(job);
  if (shown.size() > limit) {
    std::ranges::stable_sort(shown, std::greater(), [](const RankSummary* rank) {
      return rank->time.total() - rank->time[Activity::Mpi];
    });
    // Keeps the ranks with the most time outside MPI, and about half as many with the least.
    shown.erase(shown.begin() + static_cast<std::ptrdiff_t>(limit / 4 + 1),
                shown.end() - static_cast<std::ptrdiff_t>(limit / 8 + 1));
  }
  for (const RankSummary* rank : shown) {
    const auto number = rank->rank();
    rows.push_back(rank_row(number ? std::to_string(*number) : "-", rank->time, rank->cpu_seconds(),
                            rank->peak_bytes()));
  }
  if (job.ranks.size() > 1) {
    double cpu = 0, peak = 0;
    for (const RankSummary& rank : job.ranks) {
      cpu += rank.cpu_seconds();
      peak += rank.peak_bytes();
    }
    rows.push_back(rank_row("mean", job.time(), cpu, peak, static_cast<double>(job.ranks.size())));
  }
  const bool shows_unknown = std::ranges::any_of(shown, [](const RankSummary* rank) {
    return is_worth_a_column(rank->time[Activity::Unknown], rank->time.total());
  });
  write_split(std::move(rows), job, shows_unknown, page);
  if (shown.size() < job.ranks.size()) {
    page.paragraph(
        fmt::format("The ranks with the most and the least time outside MPI; --json has all {}.",
                    job.ranks.size()));
  }
}

void write_gpus(const Job& job, TextPage& page) {
  using profile::GpuMetric;
  const std::vector<GpuSummary> gpus = job.gpus();
  for (const GpuSummary& gpu : first_of(gpus, kMaxJobSections)) {
    page.line("");
    page.paragraph(fmt::format("GPU {} on {}{}. The whole device:", gpu.title(), gpu.host,
                               gpu.ranks.empty() ? "" : ", for " + listed("rank", gpu.ranks)));
    Rows rows(2);
    for (std::size_t index = 0; index <= static_cast<std::size_t>(GpuMetric::Power); ++index) {
      rows[0].emplace_back(kGpuMetricNames.at(index).label);
      rows[1].push_back(gpu.text(static_cast<GpuMetric>(index)));
    }
    page.table(rows);
    const std::string others =
        gpu.other_pids.empty()
            ? ""
            : fmt::format(" Also on it: {}.",
                          listed("process", {gpu.other_pids.begin(), gpu.other_pids.end()}));
    page.paragraph(
        fmt::format("Memory peaks at {} of {}. This job's own: {}, and utilisation {}.{} {}",
                    gpu.text(GpuMetric::MemoryUsed), gpu.text(GpuMetric::MemoryTotal),
                    gpu.text(GpuMetric::OwnMemory), gpu.text(GpuMetric::OwnUtilization), others,
                    gpu.device.note));
  }
  if (gpus.size() > kMaxJobSections)
    page.paragraph(fmt::format("--json has all {} GPUs.", gpus.size()));
}

void write_last_places(const Job& job, TextPage& page) {
  const std::vector<const ProcessSnapshot*> snapshots = job.last_places();
  if (snapshots.empty()) return;
  page.line("");
  page.paragraph("At the last sample:");
  const std::vector<Group> groups = group_alike(snapshots);
  for (const Group& group : first_of(groups, kMaxRankRows))
    page.paragraph(group.headline(), "    ");
  write_waits(job.waits(), "  ", page);
}

void write_jobs(const Report& report, bool is_full, TextPage& page) {
  std::size_t index = 0;
  for (const Job& job : first_of(report.jobs, kMaxJobSections)) {
    page.heading(report.jobs.size() == 1 ? "Time" : fmt::format("Job {}: {}", ++index, job.name));
    write_totals(job, page);
    write_ranks(job, is_full && report.jobs.size() <= 2 ? kMaxRankRows : kMaxRankRows / 4, page);
    write_processes(job, page);
    write_gpus(job, page);
    write_last_places(job, page);
  }
  if (report.jobs.size() > kMaxJobSections) {
    page.heading(fmt::format("And {}; name their files, or see --json",
                             counted(report.jobs.size() - kMaxJobSections, "more job")));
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

void write_functions(const Report& report, std::size_t count, double least_share, TextPage& page) {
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

void write_lines(const Report& report, std::size_t count, double least_share, TextPage& page) {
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
  write_functions(report, rows, least_share, page);
  // The critical path has the lines that matter, but it takes no notice of a view's choice.
  const bool has_path = !is_full && !report.critical_lines.empty() && !options.has_view;
  write_lines(report, has_path ? std::min(rows, kLinesBesidePath) : rows,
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
  write_lines(report, kShortRows + 2, 0, page);
  write_allocations(report, kShortRows, page);
  write_blind_spots(report, page);
}

}  // namespace pysample::reporting
