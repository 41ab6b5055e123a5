#include <cmath>
#include <filesystem>

#include "pysample/analysis/comparison.hpp"

namespace pysample::analysis {
namespace {

// A change of a line's peak is clear beyond this share of itself, and beyond this many bytes, which
// the sampling of small blocks and the timing of a run can each account for.
constexpr double kClearShareOfPeak = 0.1;
constexpr double kLeastClearBytes = 2 << 20;

constexpr std::array kComparedFigures{
    std::pair{&MemoryChange::peak_bytes, &profile::Allocated::peak_bytes},
    std::pair{&MemoryChange::live_bytes, &profile::Allocated::live_bytes},
    std::pair{&MemoryChange::allocated_bytes, &profile::Allocated::allocated_bytes}};

void add_figures(const MemoryChange& line, MemoryChange& sum) {
  for (const auto& [by_run, figure] : kComparedFigures) {
    (sum.*by_run).resize(std::max((sum.*by_run).size(), (line.*by_run).size()));
    std::ranges::transform(line.*by_run, sum.*by_run, (sum.*by_run).begin(), std::plus());
  }
}

// An edit has moved a function's lines if one large line has gone and another has come.
bool have_moved(const std::vector<MemoryChange>& lines) {
  const auto has_gone = [](const MemoryChange& line) {
    return line.peak_bytes.front() > kLeastClearBytes && line.allocated_bytes.back() == 0;
  };
  const auto has_come = [](const MemoryChange& line) {
    return line.peak_bytes.back() > kLeastClearBytes && line.allocated_bytes.front() == 0;
  };
  return std::ranges::any_of(lines, has_gone) && std::ranges::any_of(lines, has_come);
}

MemoryChange whole_function(const std::vector<MemoryChange>& lines) {
  MemoryChange whole{{lines.back().site.function, lines.back().site.file}};
  for (const MemoryChange& line : lines) add_figures(line, whole);
  return whole;
}

}  // namespace

void MemoryChange::judge() {
  const double larger = std::max(peak_bytes.front(), peak_bytes.back());
  is_clear = std::abs(step()) > std::max(kLeastClearBytes, kClearShareOfPeak * larger);
}

void MemoryComparer::add(const Report& report) {
  std::vector<const RankAllocations*> ranks;
  for (const RankSummary* rank : all_of(report.jobs)) {
    if (rank->allocations) ranks.push_back(&*rank->allocations);
  }
  ++runs_;
  if (!ranks.empty()) ++runs_with_allocations_;
  for (const RankAllocations* rank : ranks) {
    for (const LineAllocations& line : rank->lines) {
      const Site& site = line.site;
      MemoryChange& change =
          lines_[{site.function, std::filesystem::path(site.file).filename(), site.line}];
      change.site = site;
      for (const auto& [by_run, figure] : kComparedFigures) {
        (change.*by_run).resize(runs_);
        (change.*by_run).back() +=
            static_cast<double>(line.sum.*figure) / static_cast<double>(ranks.size());
      }
    }
  }
}

std::vector<MemoryChange> MemoryComparer::result() const {
  if (runs_with_allocations_ < runs_) return {};
  const std::vector<double> zeros(runs_);
  std::vector<MemoryChange> changes{{{}, zeros, zeros, zeros}};
  std::map<std::pair<std::string, std::string>, std::vector<MemoryChange>> functions;
  for (const auto& [key, line] : lines_) {
    const auto& [function, file_name, number] = key;
    MemoryChange in_all_runs{line.site, zeros, zeros, zeros};
    add_figures(line, in_all_runs);
    add_figures(line, changes.front());
    functions[{function, file_name}].push_back(std::move(in_all_runs));
  }
  for (const auto& [key, lines] : functions) {
    if (have_moved(lines)) {
      changes.push_back(whole_function(lines));
    } else {
      changes.insert(changes.end(), lines.begin(), lines.end());
    }
  }
  for (MemoryChange& change : changes) change.judge();
  std::ranges::stable_sort(std::span(changes).subspan(1), std::greater(),
                           [](const MemoryChange& change) {
                             return std::pair(change.is_clear ? std::abs(change.step()) : 0,
                                              std::ranges::max(change.peak_bytes));
                           });
  return changes;
}

}  // namespace pysample::analysis
