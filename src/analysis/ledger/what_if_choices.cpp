// A page cannot replay a run, so it gets the answers for the likeliest questions beforehand.
#include <fmt/format.h>

#include <set>

#include "in_parts.hpp"
#include "predictions.hpp"
#include "stack_marks.hpp"

namespace pysample::analysis {
namespace {

constexpr std::size_t kMostChoices = 24, kLeastChoices = 3;
// The replays for all choices may pass over this many cells, which takes about a second.
constexpr double kCellsForChoices = 2e7;
constexpr std::array kChoiceFactors{0.9, 0.75, 0.5, 0.25, 0.1, 0.0};
constexpr std::array kFactorsOfLargeRun{0.5, 0.0};
constexpr double kLeastShareOfChoice = 0.02;

using Trees = std::set<const CallTree*>;
// A function has its file and name, and a line its file and number.
using Code = std::tuple<std::string, std::string, std::uint32_t>;

Code code_of(const Site& site, bool is_line) {
  return {site.file, is_line ? "" : site.function, is_line ? site.line : 0};
}

// By the time on the critical path, or off it that of an average recording.
std::vector<WhatIfChoice> longest_code(const JobRun& run, const Trees& trees,
                                       const OwnPackages& own) {
  std::map<Code, std::pair<Weight, WhatIfChoice>> by_code;
  for (const CallTree* tree : trees) {
    const std::vector<Weight> totals = tree->totals();
    for (profile::StackId node = 1; node < tree->size(); ++node) {
      const profile::Frame& frame = tree->frame(node);
      if (frame.kind != profile::FrameKind::Python || !is_user_code(frame, own)) continue;
      const auto add = [&](const WhatIfChoice& choice) {
        by_code.try_emplace(code_of(choice.site, choice.is_line), Weight(), choice)
            .first->second.first += totals[node];
      };
      add({{frame.name, frame.file, frame.line}, true});
      if (!frame.name.ends_with('>')) add({{frame.name, frame.file, frame.first_line}, false});
    }
  }
  std::vector<std::pair<double, WhatIfChoice>> ranked;
  for (auto& [code, entry] : by_code) {
    const Weight& weight = entry.first;
    const double seconds =
        std::max(weight.critical,
                 (weight.seconds - weight.waiting) / static_cast<double>(run.recordings.size()));
    if (seconds >= kLeastShareOfChoice * run.job().real_seconds())
      ranked.emplace_back(seconds, std::move(entry.second));
  }
  // A caller has at least the time of what it calls, and says less of what to change.
  std::map<Code, double> own_seconds;
  for (const RunRecording& recording : run.recordings) {
    for (std::size_t id = 1; id < recording.critical_cells.size(); ++id) {
      const Site& site = (*run.lines)[recording.timeline.states[id].line].site;
      for (const bool is_line : {true, false})
        own_seconds[code_of(site, is_line)] += recording.critical_cells[id] * run.step;
    }
  }
  for (auto& [seconds, choice] : ranked)
    seconds = seconds / 4 + own_seconds[code_of(choice.site, choice.is_line)];
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<WhatIfChoice> choices;
  choices.reserve(ranked.size());
  for (auto& [seconds, choice] : ranked) choices.push_back(std::move(choice));
  return choices;
}

void mark_states(JobRun& run, const WhatIfChoice& choice) {
  const Code code = code_of(choice.site, choice.is_line);
  const auto is_chosen = [&](const profile::Frame& frame) {
    return code_of({frame.name, frame.file, frame.line}, choice.is_line) == code;
  };
  std::map<const CallTree*, StackMarks> by_tree;
  for (RunRecording& recording : run.recordings) {
    const CallTree* tree = recording.timeline.tree;
    StackMarks& marks = by_tree.try_emplace(tree, is_chosen).first->second;
    for (State& state : recording.timeline.states)
      state.changes = marks.of(tree->stacks(), state.node);
  }
}

}  // namespace

std::vector<WhatIfChoice> what_if_choices(std::vector<JobRun>& runs, const OwnPackages& own) {
  JobRun& run = *std::ranges::max_element(
      runs, {}, [](const JobRun& one) { return one.job().real_seconds(); });
  Trees trees;
  for (const RunRecording& recording : run.recordings) trees.insert(recording.timeline.tree);
  double cells = 1;
  for (const Lane* lane : run.lanes) cells += static_cast<double>(lane->moments.size());
  const auto outcomes = static_cast<std::size_t>(kCellsForChoices / cells);
  const std::span<const double> factors = outcomes >= 2 * kLeastChoices * kChoiceFactors.size()
                                              ? std::span<const double>(kChoiceFactors)
                                              : kFactorsOfLargeRun;
  std::vector<WhatIfChoice> choices = longest_code(run, trees, own);
  choices.resize(
      std::min(choices.size(), std::clamp(outcomes / factors.size(), kLeastChoices, kMostChoices)));
  for (WhatIfChoice& choice : choices) {
    mark_states(run, choice);
    choice.outcomes.resize(factors.size());
    in_parts(factors.size(), [&](std::size_t index) {
      auto& [factor, prediction, next] = choice.outcomes[index];
      factor = factors[index];
      prediction = predict_run(run, std::array{CodeChange{.factor = factor}});
      if (runs.size() > 1)
        prediction.note += fmt::format(" This is for job {}, the longest.", run.job().index + 1);
      if (prediction.range)
        next = describe_bottleneck_after(run, factor, prediction.wall - prediction.range->likely);
    });
  }
  return choices;
}

}  // namespace pysample::analysis
