// Time before the work can begin.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// Any program that uses NumPy and MPI starts for about half a second.
constexpr double kLeastStartupSeconds = 1;
constexpr double kLeastStartupShare = 0.35;
constexpr std::size_t kMostPhasesTold = 4;

}  // namespace

Findings find_imports(const Job& job) {
  const Ranks ranks = all_of(job);
  const auto count = static_cast<double>(ranks.size());
  const double whole = job.time().total();
  const double seconds =
      job.ledger.seconds([](Resource resource) { return resource == Resource::Startup; });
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
  // The phases include their waits for a core, and `seconds` does not.
  const double share_with_core = std::min(1.0, seconds / job.time()[Activity::Startup]);
  std::vector<std::string> parts;
  for (const auto& [name, time] : phases) {
    if (parts.empty() || (parts.size() < kMostPhasesTold && time > kLeastShare * seconds))
      parts.push_back(fmt::format("{} {}", name, seconds_text(time * share_with_core / count)));
  }
  Finding finding = make_finding("imports", ranks, seconds,
                                 heaviest(costs_by_line(ranks), [](const SiteCost& cost) {
                                   return cost.time[Activity::Startup];
                                 }));
  finding.resource = Resource::Startup;
  finding.message = fmt::format("Start-up takes {} of the whole run, {}{}: {}.",
                                percent_text(seconds, whole), seconds_text(seconds / count),
                                ranks.size() > 1 ? " a rank" : "", fmt::join(parts, ", "));
  finding.remedy =
      "Do more work in each run, or import a package only where it is needed. On a shared file "
      "system, use an environment on a local disk or in a container.";
  return {finding};
}

}  // namespace pysample::analysis
