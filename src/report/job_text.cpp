#include "job_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "memory_text.hpp"
#include "mpi_text.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/report.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using profile::Counter;

// These keep a report of any job to a few screens.
constexpr std::size_t kMaxRankRows = 16;
constexpr std::size_t kLongestProcessName = 16;
constexpr double kLeastChildrenShare = 0.02;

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

}  // namespace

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

}  // namespace pysample::reporting
