#include "pysample/analysis/gate.hpp"

#include <fmt/format.h>

namespace pysample::analysis {
namespace {

using Verdict = Gate::Verdict;

// The sampling error of a time is taken to be at most this many standard deviations.
constexpr double kSamplingDeviations = 2;

std::vector<double> figures_for(const Run& run, const Limit& limit, std::size_t code) {
  if (run.repeats.empty()) return {run.wall * run.scale};
  return figures_of(run.repeats, [&](const Repeat& repeat) {
    if (limit.figure == Limit::Figure::Wall) return repeat.wall;
    if (limit.figure == Limit::Figure::Memory) return repeat.peak_bytes;
    if (limit.figure == Limit::Figure::Code)
      return code < repeat.named_code.size() ? repeat.named_code[code] : 0;
    const auto task = repeat.tasks.find(limit.name);
    return task != repeat.tasks.end() ? task->second.seconds : 0;
  });
}

// A run fails if it has grown by more than the limit, and if that growth cannot be mere noise.
Verdict verdict_of(const Growth& growth, double limit) {
  if (growth.low <= 0 && growth.high > limit) return Verdict::TooNoisy;
  return growth.likely > limit ? Verdict::Fail : Verdict::Pass;
}

Gate::Check check(const Comparison& comparison, const Limit& limit, std::size_t code) {
  const Run& first = comparison.runs.front();
  std::vector<double> before = figures_for(first, limit, code);
  std::vector<double> after = figures_for(comparison.runs.back(), limit, code);
  Gate::Check result{limit, spread_of(least_disturbed(before)).mean,
                     spread_of(least_disturbed(after)).mean};
  const bool is_sampled =
      limit.figure == Limit::Figure::Task || limit.figure == Limit::Figure::Code;
  // What no sample has found may still have taken up to a tick.
  for (std::vector<double>* figures : {&before, &after}) {
    for (double& figure : *figures) figure = std::max(figure, is_sampled ? first.interval : 0);
  }
  result.growth = growth_of(before, after);
  if (is_sampled && !result.growth.has_repeats) {
    const double error =
        kSamplingDeviations * std::sqrt((before[0] + after[0]) * first.interval) / before[0];
    // One long stretch has a far smaller error than many short ones, so only a failure is doubted.
    if (result.growth.likely > limit.percent / 100) result.growth.low -= error;
  }
  result.verdict = verdict_of(result.growth, limit.percent / 100);
  return result;
}

}  // namespace

Gate judge(const Comparison& comparison, std::span<const Limit> limits, std::string failure) {
  for (const Run& run : comparison.runs) {
    if (failure.empty() && !run.failure().empty())
      failure = fmt::format("{} {}", run.name, run.failure());
  }
  if (!failure.empty()) return {.verdict = Verdict::Fail, .failure = std::move(failure)};
  Gate gate;
  std::size_t code = 0;
  for (const Limit& limit : limits) {
    const Gate::Check& result = gate.checks.emplace_back(check(comparison, limit, code));
    code += limit.figure == Limit::Figure::Code ? 1 : 0;
    gate.verdict = std::max(gate.verdict, result.verdict);
    if (result.verdict != Verdict::Fail || limit.figure == Limit::Figure::Memory ||
        comparison.lines.empty())
      continue;
    const LineChange& line = *std::ranges::max_element(
        comparison.lines, {}, [](const LineChange& one) { return one.change.step(); });
    // The growth may lie in start-up, or in waits for a core.
    if (line.change.step() > (result.after - result.before) / 4) gate.line = line;
  }
  return gate;
}

}  // namespace pysample::analysis
