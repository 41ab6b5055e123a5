#include "top_view.hpp"

#include <fmt/format.h>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/job/output_files.hpp"
#include "pysample/profile/text.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::cli {
namespace {

using namespace analysis;
using Rows = std::vector<reporting::TextPage::Row>;

constexpr std::array kOrderNames{"rank", "CPU", "MPI", "memory", "I/O"};

// The header row is highlighted, and the row at `marked` gets a '>' unless `marked` is 0.
void add_table(const Rows& rows, std::size_t columns, std::size_t marked,
               std::vector<Screen::Line>& lines) {
  reporting::TextPage page(columns - 1);
  page.table(rows, rows.front().size() - 1);
  std::istringstream text(page.text());
  std::size_t index = 0;
  for (std::string line; std::getline(text, line); ++index) {
    if (index != 0 && index == marked) line[0] = '>';
    lines.push_back({line, index == 0});
  }
}

}  // namespace

void TopView::update(const Recordings& recordings, const std::set<std::string>& silent_hosts) {
  silent_hosts_ = silent_hosts;
  if (!paused_) take(recordings);
}

void TopView::take(const Recordings& recordings) {
  ranks_.clear();
  gpus_.clear();
  hot_ = {};
  for (const LiveRecording* recording : recordings) {
    const auto& placement = recording->reader().header().placement;
    ranks_.push_back({recording, placement ? std::to_string(placement->rank) : "-",
                      recording->reader().processes().front().pid, recording->rates()});
    hosts_.insert(recording->reader().header().host);
    if (placement) launches_.insert(placement->job);
    for (const GpuSummary& gpu : recording->gpus()) join_into(gpus_, gpu);
    if (picked_ == nullptr || picked_ == recording) recording->add_to(hot_.tree);
  }
  hot_.graph = build_call_graph(hot_.tree);
  sort();
}

void TopView::sort() {
  std::ranges::stable_sort(ranks_, std::greater(), [this](const Rank& rank) {
    const auto& rates = rank.rates;
    const auto number = rank.recording->reader()
                            .header()
                            .placement.value_or(profile::Placement{.rank = UINT32_MAX})
                            .rank;
    const std::array keys{-static_cast<double>(number), rates.cpu,
                          rates.time[Activity::Mpi] / std::max(rates.time.total(), 1e-9),
                          rates.resident_bytes, rates.bytes_read + rates.bytes_written};
    return keys.at(static_cast<std::size_t>(order_));
  });
}

// The index of the picked rank, or -1 if the view shows all ranks.
std::ptrdiff_t TopView::picked_index() const {
  return picked_ == nullptr ? -1
                            : std::ranges::find(ranks_, picked_, &Rank::recording) - ranks_.begin();
}

void TopView::press(int key, const Recordings& recordings) {
  if (key == 'p' || key == ' ') paused_ = !paused_;
  if (key == 't') by_total_ = !by_total_;
  if (key == 's') {
    order_ = static_cast<Order>((static_cast<std::size_t>(order_) + 1) % kOrderNames.size());
    sort();
  }
  const int step = key == Screen::kDown || key == 'j' ? 1
                   : key == Screen::kUp || key == 'k' ? -1
                                                      : 0;
  if (step == 0 && key != 'a' && key != 'r') return;
  const auto index = key == 'a' ? -1 : std::min(picked_index() + step, std::ssize(ranks_) - 1);
  picked_ = index < 0 ? nullptr : ranks_[index].recording;
  if (key == 'r') std::ranges::for_each(recordings, &LiveRecording::forget);
  take(recordings);
}

void TopView::add_ranks(std::size_t count, std::size_t columns,
                        std::vector<Screen::Line>& lines) const {
  const auto picked = static_cast<std::size_t>(picked_index() + 1);
  const std::size_t first = picked > count ? picked - count : 0;
  Rows rows{{"rank", "pid", "CPU", "MPI", "no CPU", "memory", "I/O /s", "now in"}};
  if (hosts_.size() > 1) rows[0].insert(rows[0].begin() + 1, "host");
  if (launches_.size() > 1) rows[0].insert(rows[0].begin(), "launch");
  for (const auto& [recording, name, pid, rates] : std::span(ranks_).subspan(first, count)) {
    const Site& site = rates.site;
    rows.push_back({name, std::to_string(pid), percent_text(rates.cpu, 1),
                    percent_text(rates.time[Activity::Mpi], rates.time.total()),
                    percent_text(rates.time[Activity::CpuWait], rates.time.total()),
                    bytes_text(rates.resident_bytes),
                    bytes_text(rates.bytes_read + rates.bytes_written),
                    rates.has_exited    ? "(ended)"
                    : site.call.empty() ? site.name()
                                        : fmt::format("{} ({})", site.call, site.place())});
    const profile::Header& header = recording->reader().header();
    if (hosts_.size() > 1)
      rows.back().insert(rows.back().begin() + 1, header.host.substr(0, header.host.find('.')));
    if (launches_.size() > 1)
      rows.back().insert(rows.back().begin(),
                         header.placement ? job::short_job_id(header.placement->job) : "-");
  }
  add_table(rows, columns, picked - first, lines);
}

void TopView::add_gpus(std::size_t count, std::size_t columns,
                       std::vector<Screen::Line>& lines) const {
  using profile::GpuMetric;
  Rows rows{{"util", "SM active", "occupancy", "memory", "own", "power", "GPU, as a whole device"}};
  for (const GpuSummary& gpu : std::span(gpus_).first(count)) {
    auto& row = rows.emplace_back();
    for (const GpuMetric metric :
         {gpu.values[GpuMetric::Utilization] ? GpuMetric::Utilization : GpuMetric::OwnUtilization,
          GpuMetric::SmActive, GpuMetric::SmOccupancy, GpuMetric::MemoryUsed, GpuMetric::OwnMemory,
          GpuMetric::Power}) {
      row.push_back(gpu.text(metric));
    }
    row.push_back(gpu.title());
  }
  add_table(rows, columns, 0, lines);
}

void TopView::add_hotspots(std::size_t count, std::size_t columns,
                           std::vector<Screen::Line>& lines) const {
  const double whole = hot_.tree.total().seconds;
  auto functions = function_rows(hot_.graph);
  if (by_total_)
    std::ranges::stable_sort(functions, std::greater(),
                             [](const Function* function) { return function->cost.cumulative; });
  Rows rows{{"self", "total", "function"}};
  for (const Function* function :
       std::span(functions).first(std::min(functions.size(), count - count / 2))) {
    rows.push_back({percent_text(function->cost.self, whole),
                    percent_text(function->cost.cumulative, whole),
                    analysis::short_label(function->key)});
  }
  add_table(rows, columns, 0, lines);
  const auto all = line_rows(hot_.tree);
  rows = {{"share", "line"}};
  for (const LineRow& row : std::span(all).first(std::min(all.size(), count / 2)))
    rows.push_back({percent_text(row.weight.seconds, whole), row.site.name()});
  add_table(rows, columns, 0, lines);
}

std::vector<Screen::Line> TopView::lines(std::size_t rows, std::size_t columns) const {
  // The title, the line of keys, and the headers of the tables of ranks, functions and lines.
  constexpr std::size_t kFixedRows = 5;
  constexpr std::size_t kFewestDataRows = 3, kFewestColumns = 20;
  columns = std::max(columns, kFewestColumns);
  if (ranks_.empty()) return {{"pysample top: waiting for the first samples; q quits"}};
  const std::string scope = picked_ == nullptr ? "all" : "rank " + ranks_[picked_index()].name;
  std::vector<Screen::Line> lines{{fmt::format(
      "pysample top: {}, sorted by {}; hotspots of {}{}", counted(ranks_.size(), "rank"),
      kOrderNames.at(static_cast<std::size_t>(order_)), scope, paused_ ? "; PAUSED" : "")}};
  if (!silent_hosts_.empty())
    lines.push_back(
        {profile::printable("NO ANSWER from " + names_text(silent_hosts_)).substr(0, columns - 1),
         true});
  const std::size_t fixed = kFixedRows + lines.size() - 1;
  const std::size_t room = std::max(rows, fixed + kFewestDataRows) - fixed;
  const std::size_t rank_rows = std::min(ranks_.size(), std::max<std::size_t>(room / 2, 1));
  add_ranks(rank_rows, columns, lines);
  const std::size_t gpu_rows = std::min(gpus_.size(), (room - rank_rows) / 2);
  if (gpu_rows > 0) add_gpus(gpu_rows, columns, lines);
  add_hotspots(room - rank_rows - (gpu_rows > 0 ? gpu_rows + 1 : 0), columns, lines);
  lines.resize(std::max<std::size_t>(rows, 2) - 1);
  lines.push_back(
      {std::string("q quit  p pause  s sort ranks  t self/total  up/down pick a rank  r reset")
           .substr(0, columns - 1)});
  return lines;
}

}  // namespace pysample::cli
