#include "pysample/analysis/repeat.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "findings/evidence.hpp"

namespace pysample::analysis {
namespace {

// `job` is the one that does the work, as opposed to its launcher.
void add_work(const Job& job, const OwnPackages& own, Repeat& repeat) {
  const auto ranks = static_cast<double>(repeat.ranks = job.ranks.size());
  repeat.interval = job.interval();
  repeat.startup = repeat.wall - job.ledger.after_startup() / ranks;
  for (const LedgerRow& row : job.ledger.rows) {
    const Site& site = job.ledger.site(row.cause);
    if (row.resource == Resource::Core) {
      repeat.core_wait += row.seconds / ranks;
    } else if (!is_startup(row.resource) && !site.file.empty() &&
               is_user_code({profile::FrameKind::Python, site.function, site.file}, own)) {
      repeat.lines[{.function = site.function,
                    .file = site.file,
                    .line = site.line,
                    .callee = site.callee}] += row.seconds / ranks;
    }
  }
  std::set<std::string> hosts;
  for (const RankSummary& rank : job.ranks) {
    hosts.insert(rank.header.host);
    for (const ProcessSummary& process : rank.processes)
      repeat.threads += static_cast<double>(process.most_threads) / ranks;
    if (rank.time_runnable > 0) repeat.busy_threads += rank.runnable / rank.time_runnable / ranks;
  }
  repeat.hosts = hosts.size();
  repeat.thread_variables = job.ranks.front().limits.thread_variables;
  repeat.loops = loop_rows(job);
  for (TaskRow& row : task_rows({&job, 1})) {
    row.pace.seconds /= ranks;
    row.pace.count = std::llround(static_cast<double>(row.pace.count) / ranks);
    repeat.tasks[row.name] = row.pace;
  }
  for (const double seconds : job.seconds_in_changes) repeat.named_code.push_back(seconds / ranks);
}

// Student's t for one side and 95%, by a series that is within 2% of it.
double t_quantile(double degrees) {
  return 1.645 + 1.52 / degrees + 1.42 / std::pow(degrees, 2) + 1.73 / std::pow(degrees, 3);
}

std::vector<double> logarithms(std::span<const double> values) {
  constexpr double kNextToNothing = 1e-6;
  std::vector<double> result;
  for (const double value : values) result.push_back(std::log(std::max(value, kNextToNothing)));
  return result;
}

}  // namespace

std::vector<Repeat> repeats_of(const Report& report) {
  std::vector<Repeat> repeats;
  for (const Job& first : report.jobs) {
    if (first.starter != first.index) continue;
    Repeat& repeat = repeats.emplace_back(Repeat{first.real_seconds()});
    const Job* largest = &first;
    for (const Job& job : report.jobs) {
      if (job.starter != first.index) continue;
      if (job.ranks.size() >= largest->ranks.size()) largest = &job;
      if (repeat.failure.empty()) repeat.failure = job.failure();
    }
    repeat.exit = first.exit();
    repeat.peak_bytes =
        first.peak_of_host().total() + (largest != &first ? largest->peak_of_host().total() : 0);
    add_work(*largest, report.own, repeat);
  }
  return repeats;
}

Spread spread_of(std::span<const double> values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  Spread spread{std::accumulate(values.begin(), values.end(), 0.0) / count};
  double squares = 0;
  for (const double value : values) squares += std::pow(value - spread.mean, 2);
  if (values.size() > 1) spread.deviation = std::sqrt(squares / (count - 1));
  return spread;
}

std::vector<double> figures_of(std::span<const Repeat> repeats,
                               const std::function<double(const Repeat&)>& figure) {
  std::vector<double> values;
  std::ranges::transform(repeats, std::back_inserter(values), figure);
  return values;
}

std::vector<double> least_disturbed(std::vector<double> values) {
  std::ranges::sort(values);
  values.resize(std::min(values.size(), std::max<std::size_t>(2, (values.size() + 2) / 3)));
  return values;
}

Growth growth_of(const std::vector<double>& before, const std::vector<double>& after) {
  const std::vector<double> old_logs = logarithms(least_disturbed(before)),
                            new_logs = logarithms(least_disturbed(after));
  const Spread old_spread = spread_of(old_logs), new_spread = spread_of(new_logs);
  const double change = new_spread.mean - old_spread.mean;
  const auto olds = static_cast<double>(old_logs.size()),
             news = static_cast<double>(new_logs.size());
  if (olds + news < 3) return {std::expm1(change), std::expm1(change), std::expm1(change)};
  const double variance = ((olds - 1) * std::pow(old_spread.deviation.value_or(0), 2) +
                           (news - 1) * std::pow(new_spread.deviation.value_or(0), 2)) /
                          (olds + news - 2);
  const double margin = t_quantile(olds + news - 2) * std::sqrt(variance * (1 / olds + 1 / news));
  return {std::expm1(change), std::expm1(change - margin), std::expm1(change + margin), true};
}

}  // namespace pysample::analysis
