// The loops and tasks of all ranks together.
#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

std::vector<LoopSteps> loop_rows(const Job& job) {
  std::map<Site, std::vector<const LoopSteps*>> by_place;
  for (const RankSummary& rank : job.ranks) {
    for (const LoopSteps& loop : rank.loops) by_place[loop.site].push_back(&loop);
  }
  std::vector<LoopSteps> rows;
  for (const auto& [place, loops] : by_place) {
    LoopSteps& row = rows.emplace_back(
        *std::ranges::max(loops, {}, [](const LoopSteps* loop) { return loop->pace.count; }));
    // A step that is slow on one rank is a wait on the others.
    for (SlowStep& step : row.slowest) {
      for (const LoopSteps* other : loops) {
        const auto same = std::ranges::find(other->slowest, step.index, &SlowStep::index);
        if (!step.site.call.empty() && same != other->slowest.end() && same->site.call.empty())
          std::tie(step.site, step.rank) = std::tie(same->site, same->rank);
      }
    }
  }
  // A loop that fills another has the same time, but for the errors of rounding.
  std::ranges::stable_sort(rows, {}, [](const LoopSteps& loop) {
    return std::pair(-std::llround(loop.pace.seconds * 1e4), loop.pace.count);
  });
  return rows;
}

std::vector<TaskRow> task_rows(std::span<const Job> jobs) {
  std::map<std::string, TaskRow> by_name;
  for (const Job& job : jobs) {
    for (const RankSummary& rank : job.ranks) {
      for (const auto& [name, seconds] : rank.tasks) {
        const auto found = rank.task_paces.find(name);
        Pace pace = found != rank.task_paces.end() ? found->second : Pace();
        pace.seconds = seconds;
        by_name[name].by_rank.push_back(pace);
        by_name[name].ranks.push_back(rank.rank());
      }
    }
  }
  std::vector<TaskRow> rows;
  for (auto& [name, row] : by_name) {
    row.name = name;
    row.pace = combined(row.by_rank);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const TaskRow& row) { return row.pace.seconds; });
  return rows;
}

}  // namespace pysample::analysis
