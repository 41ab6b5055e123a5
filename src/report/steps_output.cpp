#include "steps_output.hpp"

#include "pysample/analysis/wording.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

constexpr std::size_t kSlowStepsTold = 3;
constexpr std::size_t kMaxRanksOfTask = 16;

// A step stands out if it takes twice as long as a usual one does at any time of the run.
bool stands_out(const SlowStep& step, const Pace& pace) {
  return step.seconds > 2 * std::max({pace.median, pace.first, pace.last});
}

std::string describe_loop(const LoopSteps& loop) {
  const Pace& pace = loop.pace;
  const double rate = static_cast<double>(pace.count) / pace.seconds;
  std::string text =
      fmt::format("{}: {} in {}, {:.{}f} a second. A usual one takes {}", loop.site.name(),
                  counted(pace.count, "step"), seconds_text(pace.seconds), rate,
                  rate < 1     ? 3
                  : rate < 100 ? 1
                               : 0,
                  length_text(pace.median));
  if (pace.has_trend())
    text += fmt::format(", and they {} from {} to {}", pace.last > pace.first ? "grow" : "shrink",
                        length_text(pace.first), length_text(pace.last));
  return text + '.';
}

TextPage::Row task_row(const Pace& pace, double ranks, std::string name) {
  const auto known = [&](double seconds) { return pace.count > 0 ? length_text(seconds) : "-"; };
  return {seconds_cell(pace.seconds / ranks),
          pace.count > 0 ? fmt::format("{:.0f}", static_cast<double>(pace.count) / ranks) : "-",
          known(pace.median),
          known(pace.first),
          known(pace.last),
          pace.longest ? length_text(*pace.longest) : "-",
          std::move(name)};
}

}  // namespace

void write_steps(const Report& report, std::size_t count, TextPage& page) {
  bool has_heading = false;
  for (const Job& job : first_of(report.jobs, kMaxJobSections)) {
    const std::vector<LoopSteps> loops = loop_rows(job);
    for (const LoopSteps& loop : first_of(loops, count)) {
      if (!std::exchange(has_heading, true)) page.heading("Steps");
      page.paragraph((report.jobs.size() > 1 ? fmt::format("Job {}, ", job.index + 1) : "") +
                     describe_loop(loop));
      for (const SlowStep& step : first_of(loop.slowest, kSlowStepsTold)) {
        if (!stands_out(step, loop.pace)) break;
        page.paragraph(
            fmt::format(
                "Step {}, at {}, takes {}: {}{}", step.index, seconds_text(step.start),
                length_text(step.seconds), step.site.name_with_callee(),
                job.ranks.size() > 1 && step.rank ? fmt::format(" on rank {}", *step.rank) : ""),
            "    ");
      }
    }
  }
}

void write_tasks(const Report& report, std::size_t count, bool by_rank, TextPage& page) {
  const std::vector<TaskRow> all = task_rows(report.jobs);
  if (all.empty()) return;
  page.heading(fmt::format("Named tasks{}, with those within them; --task NAME shows one",
                           all_of(report.jobs).size() > 1 ? " of an average rank" : ""));
  std::vector<TextPage::Row> rows{
      {"s", "count", "usual", "at first", "at last", "longest", "task"}};
  for (const TaskRow& task : first_of(all, count)) {
    const std::size_t ranks = task.ranks.size();
    const bool is_of_some = ranks < all_of(report.jobs).size();
    rows.push_back(
        task_row(task.pace, static_cast<double>(ranks),
                 task.name + (is_of_some ? fmt::format(" (on {})", counted(ranks, "rank")) : "")));
    for (std::size_t index = 0; by_rank && ranks > 1 && index < std::min(ranks, kMaxRanksOfTask);
         ++index)
      rows.push_back(task_row(task.by_rank[index], 1,
                              fmt::format("  rank {}", task.ranks[index].value_or(0))));
  }
  page.table(rows, rows.front().size() - 1);
}

Json with_pace(Json entry, const Pace& pace) {
  const auto known = [&](double seconds) {
    // A step can take less than a microsecond.
    return pace.count > 0 ? Json(rounded(seconds * 1e3) / 1e3) : Json();
  };
  entry.update({{"seconds", rounded(pace.seconds)},
                {"count", pace.count > 0 ? Json(pace.count) : Json()},
                {"median_s", known(pace.median)},
                {"first_s", known(pace.first)},
                {"last_s", known(pace.last)},
                {"max_s", rounded_or_null(pace.longest)}});
  return entry;
}

Json loop_json(const LoopSteps& loop) {
  Json entry = with_pace(with_site(Json::object(), loop.site), loop.pace);
  entry["slowest"] = Json::array();
  for (const SlowStep& step : loop.slowest) {
    entry["slowest"].push_back(with_site({{"index", step.index},
                                          {"start_s", rounded(step.start)},
                                          {"seconds", rounded(step.seconds)},
                                          {"rank", or_null(step.rank)},
                                          {"callee", json_text(step.site.callee)}},
                                         step.site));
  }
  return entry;
}

Json task_json(const TaskRow& task) {
  Json entry = with_pace({{"name", profile::valid_utf8(task.name)}}, task.pace);
  for (std::size_t index = 0; index < task.ranks.size(); ++index)
    entry["ranks"].push_back(
        with_pace({{"rank", or_null(task.ranks[index])}}, task.by_rank[index]));
  return entry;
}

}  // namespace pysample::reporting
