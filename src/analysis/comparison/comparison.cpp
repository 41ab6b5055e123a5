#include "pysample/analysis/comparison.hpp"

#include <cmath>
#include <numeric>

#include "line_matcher.hpp"
#include "study.hpp"

namespace pysample::analysis {
namespace {

using profile::StackId;

// A change is clear only beyond this many standard deviations of the sampling noise.
constexpr double kClearDeviations = 3.5;

// Two runs of one program differ, however many samples they have. A figure is taken to vary by this
// share of itself, and at least by this share of the wall time.
constexpr double kRerunShareOfFigure = 0.1;
constexpr double kRerunShareOfWall = 0.02;

// A change of the wall time must also exceed this many sampling intervals of each of the two runs.
constexpr double kUncertainWallIntervals = 4;

std::optional<Efficiency> mean_efficiency(const std::vector<Job>& jobs) {
  Efficiency mean{.serialisation = 0, .transfer = 0};
  for (const Job& job : jobs) {
    const auto efficiency = job.efficiency();
    if (!efficiency) return std::nullopt;
    for (const auto ratio :
         {&Efficiency::load_balance, &Efficiency::communication, &Efficiency::parallel}) {
      for (const auto part : {&Ratio::known, &Ratio::low, &Ratio::high})
        mean.*ratio.*part += (*efficiency).*ratio.*part / static_cast<double>(jobs.size());
    }
    for (const auto part : {&Efficiency::serialisation, &Efficiency::transfer}) {
      const std::optional<double> sum = mean.*part, more = (*efficiency).*part;
      mean.*part = sum && more ? std::optional(*sum + *more / static_cast<double>(jobs.size()))
                               : std::nullopt;
    }
  }
  return mean;
}

Run describe(const std::string& name, const Report& report, std::size_t plain_files) {
  Run run{name, plain_files, report.jobs.size()};
  run.is_estimated = report.tree.estimated;
  if (report.jobs.empty()) {
    const Weight total = report.tree.total();
    run.wall = total.seconds / static_cast<double>(run.ranks);
    run.interval = report.tree.estimated || total.samples == 0
                       ? 0
                       : total.seconds / static_cast<double>(total.samples);
    run.lacks_times = report.tree.lacks_times;
    return run;
  }
  Split time;
  std::size_t recorded = 0;
  for (const Job& job : report.jobs) {
    recorded += job.ranks.size();
    run.interval = std::max(run.interval, job.interval());
    time += job.time();
    for (const GpuSummary& gpu : job.gpus()) {
      if (!run.gpu) run.gpu = GpuSummary();
      run.gpu->add({gpu.device, gpu.values}, gpu.seconds);
    }
  }
  for (double& seconds : time.seconds) seconds /= static_cast<double>(recorded);
  run.ranks += recorded;
  run.repeats = repeats_of(report);
  run.wall = spread_of(figures_of(run.repeats, &Repeat::wall)).mean;
  run.time = time;
  run.efficiency = mean_efficiency(report.jobs);
  return run;
}

std::vector<PaceChange> compare_paces(const std::vector<Run>& runs) {
  std::vector<PaceChange> changes;
  const auto compare = [&](PaceChange change, const auto& find) {
    for (const Run& run : runs) {
      std::vector<Pace> found;
      for (const Repeat& repeat : run.repeats) {
        if (const Pace* pace = find(repeat)) found.push_back(*pace);
      }
      if (found.empty()) return;
      Pace& mean = change.paces.emplace_back(combined(found));
      mean.seconds /= static_cast<double>(found.size());
      mean.count = (mean.count + found.size() / 2) / found.size();
    }
    changes.push_back(std::move(change));
  };
  const Repeat& last = runs.back().repeats.front();
  for (const LoopSteps& loop : last.loops) {
    // An edit may have moved the loop, but then its function mostly has no other.
    const auto is_alike = [&](const LoopSteps& other) {
      return other.site.function == loop.site.function;
    };
    const bool is_alone = std::ranges::count_if(last.loops, is_alike) == 1;
    compare({loop.site.name()}, [&](const Repeat& repeat) -> const Pace* {
      for (const LoopSteps& other : repeat.loops) {
        if (is_alike(other) && (other.site.line == loop.site.line ||
                                (is_alone && std::ranges::count_if(repeat.loops, is_alike) == 1)))
          return &other.pace;
      }
      return nullptr;
    });
  }
  for (const auto& task : last.tasks) {
    compare({task.first, true}, [&](const Repeat& repeat) {
      const auto found = repeat.tasks.find(task.first);
      return found != repeat.tasks.end() ? &found->second : nullptr;
    });
  }
  return changes;
}

// One run may show as native, MPI, I/O or GPU time what is unknown time in the other. And a change
// of the unknown time itself may be one of the recording, and not of the program.
void doubt_changes_within_unknown_time(std::vector<Change>& activities) {
  const auto of = [&](Activity activity) -> Change& {
    return activities[static_cast<std::size_t>(activity)];
  };
  const std::vector<double>& unknown = of(Activity::Unknown).seconds;
  for (const Activity activity :
       {Activity::Native, Activity::Mpi, Activity::Io, Activity::Gpu, Activity::Unknown}) {
    Change& change = of(activity);
    // A part of the step that is smaller than the usual differences between runs proves nothing.
    const double proven =
        std::abs(change.step()) - (change.step() > 0 ? unknown.front() : unknown.back());
    const bool may_be_unseen =
        activity == Activity::Unknown || proven < kRerunShareOfFigure * std::abs(change.step());
    change.is_in_doubt = change.is_clear && may_be_unseen;
    change.is_clear = change.is_clear && !may_be_unseen;
  }
}

}  // namespace

std::string Run::failure() const {
  const auto failed =
      std::ranges::find_if(repeats, [](const Repeat& repeat) { return !repeat.failure.empty(); });
  return failed != repeats.end() ? failed->failure : "";
}

const Run& Comparer::add(const std::string& name, const Report& report, std::size_t plain_files) {
  const Run& run = result_.runs.emplace_back(describe(name, report, plain_files));
  memory_.add(report);
  const CallTree tree = simplified(report.tree, report.own);
  const std::vector<profile::FrameId> function_of = matcher_.add_run(tree);
  std::vector<double>& seconds = result_.stack_seconds.emplace_back();
  std::vector<StackId> copies(tree.size(), profile::kEmptyStack);
  for (StackId node = 1; node < tree.size(); ++node) {
    const auto& original = tree.stacks().nodes[node];
    // Frames that could not be read are part of their caller's time.
    const bool is_gap =
        tree.frame(node).name == "[native stack cut]" && original.parent != profile::kEmptyStack;
    copies[node] = is_gap ? copies[original.parent]
                          : table_.push(copies[original.parent], function_of[original.frame]);
    seconds.resize(table_.stacks().nodes.size());
    seconds[copies[node]] += tree.self(node).seconds / static_cast<double>(run.ranks);
  }
  return run;
}

Change Comparer::judged(std::vector<double> seconds) const {
  const Run& first = result_.runs.front();
  const Run& last = result_.runs.back();
  Change change{std::move(seconds)};
  const auto variance = [](const Run& run, double time) {
    const double interval = run.interval * run.scale;
    return (time + interval) * interval / static_cast<double>(run.ranks);
  };
  const double sampling = kClearDeviations * std::sqrt(variance(first, change.seconds.front()) +
                                                       variance(last, change.seconds.back()));
  const double rerun = std::max(
      kRerunShareOfFigure * std::max(change.seconds.front(), change.seconds.back()),
      kRerunShareOfWall * std::max(result_.wall.seconds.front(), result_.wall.seconds.back()));
  change.is_clear = std::abs(change.step()) > std::hypot(sampling, rerun);
  return change;
}

void Comparer::choose_unit() {
  const auto untimed = std::ranges::count(result_.runs, true, &Run::lacks_times);
  if (untimed == 0) return;
  const bool in_samples = untimed == std::ssize(result_.runs);
  result_.unit = in_samples ? Comparison::Unit::Samples : Comparison::Unit::Percent;
  for (std::size_t index = 0; index < result_.runs.size(); ++index) {
    std::vector<double>& stacks = result_.stack_seconds[index];
    const double total = std::accumulate(stacks.begin(), stacks.end(), 0.0);
    const double scale = in_samples ? 1 / kNominalSampleSeconds : total > 0 ? 100 / total : 0;
    result_.runs[index].scale = scale;
    for (double& seconds : stacks) seconds *= scale;
  }
}

void Comparer::compare_repeats(const StudyOptions& options) {
  const std::vector<Run>& runs = result_.runs;
  if (std::ranges::any_of(runs, [](const Run& run) { return run.repeats.empty(); })) return;
  result_.is_sweep = !options.values.empty();
  const Growth growth = growth_of(figures_of(runs.front().repeats, &Repeat::wall),
                                  figures_of(runs.back().repeats, &Repeat::wall));
  if (runs.front().repeats.size() > 1 && runs.back().repeats.size() > 1)
    result_.wall.is_clear = growth.low > kRerunShareOfWall || growth.high < -kRerunShareOfWall;
  MemoryChange& peak = result_.peak.emplace();
  for (const Run& run : runs)
    peak.peak_bytes.push_back(spread_of(figures_of(run.repeats, &Repeat::peak_bytes)).mean);
  peak.judge();
  const bool are_of_same_code =
      runs.size() > 2 || runs.front().repeats.front().ranks != runs.back().repeats.front().ranks;
  for (auto& [site, seconds] : match_lines(runs, are_of_same_code))
    result_.lines.push_back({site, judged(std::move(seconds))});
  std::ranges::stable_sort(result_.lines, std::greater(), [](const LineChange& line) {
    return std::pair(line.change.is_clear, std::abs(line.change.step()));
  });
  result_.paces = compare_paces(runs);
  result_.study = study_of(result_, options);
}

Comparison Comparer::finish(const StudyOptions& options) {
  choose_unit();
  result_.memory = memory_.result();
  const std::size_t runs = result_.runs.size();
  const std::vector<profile::Frame>& shown = matcher_.functions();
  result_.stacks = {shown, table_.stacks().nodes};
  const auto& nodes = result_.stacks.nodes;
  const auto by_run = [&](auto value) {
    std::vector<double> seconds;
    std::ranges::transform(result_.runs, std::back_inserter(seconds), value);
    return seconds;
  };
  result_.wall = {by_run([&](const Run& run) {
    return result_.unit == Comparison::Unit::Percent ? 100 : run.wall * run.scale;
  })};
  const Change& wall = result_.wall;
  result_.wall.is_clear = std::abs(wall.step()) >
                          kRerunShareOfFigure * wall.seconds.front() +
                              kUncertainWallIntervals *
                                  (result_.runs.front().interval + result_.runs.back().interval) *
                                  result_.runs.front().scale;
  for (std::size_t index = 0;
       index < kRankActivityCount &&
       std::ranges::all_of(result_.runs, [](const Run& run) { return run.time.has_value(); });
       ++index) {
    result_.activities.push_back(judged(
        by_run([index](const Run& run) { return run.time.value_or(Split{}).seconds.at(index); })));
  }
  compare_repeats(options);
  if (!result_.activities.empty()) doubt_changes_within_unknown_time(result_.activities);

  std::vector<std::vector<double>> self(shown.size(), std::vector<double>(runs));
  auto total = self;
  const Children children(result_.stacks);
  for (std::size_t run = 0; run < runs; ++run) {
    result_.stack_seconds[run].resize(nodes.size());
    std::vector<double> sums = result_.stack_seconds[run];
    for (std::size_t node = nodes.size() - 1; node > 0; --node)
      sums[nodes[node].parent] += sums[node];
    std::vector<std::uint32_t> open(shown.size());  // Recursion counts once.
    const auto enter = [&](StackId node) {
      self[nodes[node].frame][run] += result_.stack_seconds[run][node];
      if (open[nodes[node].frame]++ == 0) total[nodes[node].frame][run] += sums[node];
      return true;
    };
    walk(children, enter, [&](StackId node) { --open[nodes[node].frame]; });
  }
  for (std::size_t id = 0; id < shown.size(); ++id) {
    if (std::ranges::max(total[id]) > 0)
      result_.functions.push_back({shown[id], judged(self[id]), judged(total[id])});
  }
  std::ranges::stable_sort(result_.functions, std::greater(), [](const FunctionChange& function) {
    return std::pair(function.self.is_clear || function.total.is_clear,
                     std::abs(function.self.step()) + std::abs(function.total.step()));
  });
  return std::move(result_);
}

}  // namespace pysample::analysis
