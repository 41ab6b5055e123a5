// Time before the work can begin: imports, and a loop's waits for its input.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

constexpr double kLeastInputShare = 0.25;
// A parent that only collects results is healthy. A consumer comes back for more this many times,
// and works for at least this share of the time that it waits.
constexpr std::uint64_t kLeastInputWaits = 5;
constexpr double kLeastConsumerShare = 0.03;
// Several workers that keep this share of the cores busy are the program's work, and not its input.
constexpr double kBusyWorkersShare = 0.75;
constexpr double kSeveralWorkers = 1.5;

// Any program that uses NumPy and MPI starts for about half a second.
constexpr double kLeastStartupSeconds = 1;
constexpr double kLeastStartupShare = 0.35;
constexpr std::size_t kMostPhasesTold = 4;
constexpr double kLeastPhaseShare = 0.05;

double input_waits(const RankSummary& rank) { return rank.total(&SiteCost::input_waits); }
double startup_time(const RankSummary& rank) { return rank.time[Activity::Startup]; }

bool lacks_input(const RankSummary& rank) {
  const InputSummary& input = rank.input;
  const double waits = input_waits(rank);
  if (waits < kLeastInputShare * rank.time.after_startup() || !has_enough_samples(waits, rank))
    return false;
  if (input.loader_seconds > waits / 2) return true;
  const double busy_cores = input.feeder_cpu_seconds / waits;
  const bool fill_cores =
      busy_cores >
      std::max(kSeveralWorkers, kBusyWorkersShare * static_cast<double>(rank.limits.cores.size()));
  return !fill_cores && input.waits >= kLeastInputWaits &&
         input.consumer_seconds >= kLeastConsumerShare * waits;
}

}  // namespace

Findings find_slow_input(const Job& job) {
  const Ranks ranks = select(job, lacks_input);
  if (ranks.empty()) return {};
  const SiteCosts costs = costs_by_line(ranks);
  const Site waiter = heaviest(costs, &SiteCost::input_waits);
  const Site feeder = heaviest(costs, &SiteCost::feeding);
  Finding finding = make_finding("slow-input", ranks, sum(ranks, input_waits),
                                 feeder.file.empty() ? waiter : feeder);
  finding.message =
      fmt::format("{} for input in {} for {} of the run.", subject(ranks, "waits", "wait"),
                  waiter.name(), percent_text(finding.seconds, run_time(ranks)));
  if (!feeder.file.empty()) {
    finding.message +=
        fmt::format(" Meanwhile {:.1f} feeders are busy on average, mostly in {}.",
                    sum(ranks, [](const RankSummary& rank) { return rank.input.feeder_seconds; }) /
                        finding.seconds,
                    feeder.name_with_callee());
  }
  finding.remedy =
      "Make the feeders' work faster, do it once beforehand, or use more of them, as with a "
      "DataLoader's num_workers.";
  return {finding};
}

Findings find_imports(const Job& job) {
  const Ranks ranks = all_of(job);
  const double whole = job.time().total();
  const double seconds = sum(ranks, startup_time);
  const auto count = static_cast<double>(ranks.size());
  std::map<std::string, double> by_phase;
  for (const RankSummary* rank : ranks) {
    for (const auto& [name, time] : rank->phases) {
      if (name.starts_with("import ") || name == "starting MPI") by_phase[name] += time;
    }
  }
  // A run that was cut short says nothing of how long it would have been.
  if (seconds < std::max(kLeastStartupShare * whole, kLeastStartupSeconds * count) ||
      !has_enough_samples(seconds / count, *ranks.front()) || by_phase.empty() ||
      std::ranges::any_of(
          job.ranks, [](const RankSummary& rank) { return !rank.last.empty() || rank.is_part; })) {
    return {};
  }
  std::vector<std::pair<std::string, double>> phases(by_phase.begin(), by_phase.end());
  std::ranges::stable_sort(phases, std::greater(), [](const auto& phase) { return phase.second; });
  std::vector<std::string> parts;
  for (const auto& [name, time] : phases) {
    if (parts.empty() || (parts.size() < kMostPhasesTold && time > kLeastPhaseShare * seconds))
      parts.push_back(fmt::format("{} {}", name, seconds_text(time / count)));
  }
  Finding finding = make_finding("imports", ranks, seconds,
                                 heaviest(costs_by_line(ranks), [](const SiteCost& cost) {
                                   return cost.time[Activity::Startup];
                                 }));
  finding.message = fmt::format("Start-up takes {} of the whole run, {}{}: {}.",
                                percent_text(seconds, whole), seconds_text(finding.saving),
                                ranks.size() > 1 ? " a rank" : "", fmt::join(parts, ", "));
  finding.remedy =
      "Do more work in each run, or import a package only where it is needed. On a shared file "
      "system, use an environment on a local disk or in a container.";
  return {finding};
}

}  // namespace pysample::analysis
