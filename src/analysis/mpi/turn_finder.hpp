#pragma once

#include "pysample/analysis/report.hpp"
#include "wait_graph.hpp"

namespace pysample::analysis {

// Finds the stretches of time in which ranks take turns: few of them work while the others wait,
// and the work passes from rank to rank. Where one rank is late in each step, all ranks work in
// between, which ends the stretch.
class TurnFinder {
 public:
  TurnFinder(const std::vector<RankTimeline>& timelines, Job& job)
      : timelines_(timelines), job_(job) {}

  // `workers` are the ranks that are outside MPI at this cell.
  void add_cell(std::size_t cell, std::span<const WaitGraph::Index> workers) {
    if (workers.size() > std::max<std::size_t>(1, timelines_.size() / kRanksPerFew))
      return finish();
    ++(workers.empty() ? idle_cells_ : busy_cells_);
    for (const WaitGraph::Index rank : workers) ++work_[{rank, timelines_[rank].at(cell).site}];
  }

  // Ends the present stretch, and adds it to the sites' `turns` if the ranks took turns in it.
  void finish() {
    if (busy_cells_ >= kLeastCells && busy_cells_ > idle_cells_ && have_taken_turns()) {
      const double step = profile::in_seconds(timelines_.front().step);
      job_.seconds_in_turns += busy_cells_ * step;
      for (const auto& [place, cells] : work_)
        job_.ranks[place.first].costs[place.second].turns += cells * step;
    }
    work_.clear();
    busy_cells_ = idle_cells_ = 0;
  }

 private:
  static constexpr std::size_t kRanksPerFew = 4;
  // In a shorter stretch, the samples of a balanced job can look like turns by chance.
  static constexpr double kLeastCells = 6;
  // A rank that works for more than this share of a stretch is simply late.
  static constexpr double kMostShareOfOneRank = 0.75;

  [[nodiscard]] bool have_taken_turns() const {
    std::map<WaitGraph::Index, double> by_rank;
    for (const auto& [place, cells] : work_) by_rank[place.first] += cells;
    return 2 * by_rank.size() > timelines_.size() &&
           std::ranges::all_of(by_rank, [&](const auto& rank) {
             return rank.second <= kMostShareOfOneRank * busy_cells_;
           });
  }

  const std::vector<RankTimeline>& timelines_;
  Job& job_;
  std::map<std::pair<WaitGraph::Index, SiteId>, double> work_;
  double busy_cells_ = 0, idle_cells_ = 0;
};

}  // namespace pysample::analysis
