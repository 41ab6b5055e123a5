#include "pysample/analysis/comparison.hpp"

#include <cmath>

#include "pysample/analysis/stack_copier.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::StackId;

constexpr auto kNowhere = std::string::npos;

// Without the place where it happens to be installed.
std::string portable_file(const std::string& file) {
  if (const std::size_t at = file.rfind("-packages/"); at != kNowhere)
    return file.substr(file.find('/', at) + 1);
  if (const std::size_t at = file.rfind("/python3");
      at != kNowhere && file.find('/', at + 1) != kNowhere)
    return file.substr(file.find('/', at + 1) + 1);
  const std::size_t name = file.rfind('/');
  return file.substr(
      (file.ends_with("/__init__.py") && name > 0 ? file.rfind('/', name - 1) : name) + 1);
}

// The script that was run is one file, even if it has been copied under another name.
std::string script_of(const CallTree& tree) {
  const std::vector<Weight> totals = tree.totals();
  StackId best = profile::kEmptyStack;
  for (StackId node = 1; node < tree.size(); ++node) {
    const bool is_script = tree.frame(node).name == "<module>" && is_user_code(tree.frame(node));
    if (is_script && (best == profile::kEmptyStack || totals[node].seconds > totals[best].seconds))
      best = node;
  }
  return best == profile::kEmptyStack ? "" : tree.frame(best).file;
}

Frame portable(const Frame& frame, const std::string& script) {
  if (frame.kind == FrameKind::Python)
    return {frame.kind, frame.name, frame.file == script ? "" : portable_file(frame.file)};
  // A library's name may hold its version or a hash.
  return {frame.kind, frame.name, "",
          frame.kind == FrameKind::Native
              ? frame.library.substr(0, frame.library.find_first_of(".-"))
              : ""};
}

Run describe(const std::string& name, const Report& report) {
  Run run{name};
  if (report.jobs.empty()) {
    run.wall = report.tree.totals()[profile::kEmptyStack].seconds;
    run.interval = report.tree.estimated ? 0 : 0.01;
    return run;
  }
  Split time;
  run.ranks = 0;
  for (const Job& job : report.jobs) {
    run.ranks += job.ranks.size();
    run.wall += job.real_seconds() / static_cast<double>(report.jobs.size());
    run.interval = std::max(run.interval, job.ranks.front().interval());
    time += job.time();
    for (const GpuSummary& gpu : job.gpus()) {
      if (!run.gpu) run.gpu = GpuSummary();
      run.gpu->add({gpu.device, gpu.values}, gpu.seconds);
    }
  }
  for (double& seconds : time.seconds) seconds /= static_cast<double>(run.ranks);
  run.time = time;
  return run;
}

}  // namespace

void Comparer::add(const std::string& name, const Report& report) {
  const Run& run = result_.runs.emplace_back(describe(name, report));
  const CallTree tree = simplified(report.tree);
  const std::string script = script_of(tree);
  StackCopier copier(tree.stacks(), table_, [&](Frame frame) {
    Frame key = portable(frame, script);
    const profile::FrameId id = table_.intern(key);
    shown_.resize(table_.stacks().frames.size());
    frame.line = frame.first_line;
    shown_[id] = std::move(frame);
    return key;
  });
  std::vector<double>& seconds = result_.stack_seconds.emplace_back();
  for (StackId node = 1; node < tree.size(); ++node) {
    if (tree.self(node).empty()) continue;
    const StackId copy = copier.copy(node, profile::kEmptyStack);
    seconds.resize(table_.stacks().nodes.size());
    seconds[copy] += tree.self(node).seconds / static_cast<double>(run.ranks);
  }
}

Change Comparer::judged(std::vector<double> seconds) const {
  const Run& first = result_.runs.front();
  const Run& last = result_.runs.back();
  Change change{std::move(seconds)};
  const auto variance = [](const Run& run, double time) {
    return (time + run.interval) * run.interval / static_cast<double>(run.ranks);
  };
  const double sampling = 3.5 * std::sqrt(variance(first, change.seconds.front()) +
                                          variance(last, change.seconds.back()));
  // No two runs of one program are alike, however many samples they have.
  const double rerun = std::max(0.1 * std::max(change.seconds.front(), change.seconds.back()),
                                0.02 * std::max(first.wall, last.wall));
  change.is_clear = std::abs(change.step()) > std::hypot(sampling, rerun);
  return change;
}

Comparison Comparer::finish() {
  const std::size_t runs = result_.runs.size();
  result_.stacks = {shown_, table_.stacks().nodes};
  const auto& nodes = result_.stacks.nodes;
  const auto by_run = [&](auto value) {
    std::vector<double> seconds;
    std::ranges::transform(result_.runs, std::back_inserter(seconds), value);
    return seconds;
  };
  result_.wall = {by_run(&Run::wall)};
  const Change& wall = result_.wall;
  result_.wall.is_clear = std::abs(wall.step()) >
                          0.1 * wall.seconds.front() +
                              4 * (result_.runs.front().interval + result_.runs.back().interval);
  for (std::size_t index = 0;
       index < kActivityCount &&
       std::ranges::all_of(result_.runs, [](const Run& run) { return run.time.has_value(); });
       ++index) {
    result_.activities.push_back(judged(
        by_run([index](const Run& run) { return run.time.value_or(Split{}).seconds.at(index); })));
  }

  std::vector<std::vector<double>> self(shown_.size(), std::vector<double>(runs));
  auto total = self;
  std::vector<std::vector<StackId>> children(nodes.size());
  for (StackId node = 1; node < nodes.size(); ++node) children[nodes[node].parent].push_back(node);
  for (std::size_t run = 0; run < runs; ++run) {
    result_.stack_seconds[run].resize(nodes.size());
    std::vector<double> sums = result_.stack_seconds[run];
    for (std::size_t node = nodes.size() - 1; node > 0; --node)
      sums[nodes[node].parent] += sums[node];
    std::vector<std::uint32_t> open(shown_.size());  // Recursion counts once.
    const auto enter = [&](StackId node) {
      self[nodes[node].frame][run] += result_.stack_seconds[run][node];
      if (open[nodes[node].frame]++ == 0) total[nodes[node].frame][run] += sums[node];
    };
    walk(children, enter, [&](StackId node) { --open[nodes[node].frame]; });
  }
  for (std::size_t id = 0; id < shown_.size(); ++id)
    result_.functions.push_back({shown_[id], judged(self[id]), judged(total[id])});
  std::ranges::stable_sort(result_.functions, std::greater(), [](const FunctionChange& function) {
    return std::pair(function.self.is_clear || function.total.is_clear,
                     std::abs(function.self.step()) + std::abs(function.total.step()));
  });
  return std::move(result_);
}

}  // namespace pysample::analysis
