#include "evidence.hpp"

namespace pysample::analysis {

Ranks select(const Job& job, const std::function<bool(const Digest&)>& is_wanted) {
  Ranks ranks = all_of(job);
  std::erase_if(ranks, [&](const Digest* rank) { return !is_wanted(*rank); });
  return ranks;
}

double sum(const Ranks& ranks, const std::function<double(const Digest&)>& measure) {
  double total = 0;
  for (const Digest* rank : ranks) total += measure(*rank);
  return total;
}

double mean(const Ranks& ranks, const std::function<double(const Digest&)>& measure) {
  return ranks.empty() ? 0 : sum(ranks, measure) / static_cast<double>(ranks.size());
}

double run_time(const Ranks& ranks) {
  return sum(ranks, [](const Digest& rank) { return rank.time.after_startup(); });
}

Site heaviest(const SiteCosts& costs, const Measure& measure) {
  std::map<std::pair<std::string_view, std::string_view>, double> functions;
  for (const auto& [site, cost] : costs) functions[{site.file, site.function}] += measure(cost);
  std::pair best{0.0, 0.0};
  Site found;
  for (const auto& [site, cost] : costs) {
    const std::pair weight{functions[{site.file, site.function}], measure(cost)};
    if (!site.file.empty() && weight > best) std::tie(best, found) = std::pair(weight, site);
  }
  return found;
}

Finding make_finding(std::string kind, const Ranks& ranks, double seconds, Site site) {
  Finding finding{.kind = std::move(kind), .seconds = seconds, .site = std::move(site)};
  for (const Digest* digest : ranks) {
    if (const auto rank = digest->rank()) finding.ranks.push_back(*rank);
  }
  std::ranges::sort(finding.ranks);
  finding.ranks.erase(std::unique(finding.ranks.begin(), finding.ranks.end()), finding.ranks.end());
  return finding;
}

std::string subject(const Ranks& ranks, std::string_view singular, std::string_view plural) {
  const auto numbers = make_finding("", ranks, 0, {}).ranks;
  return fmt::format("{} {}", numbers.empty() ? "The program" : listed("Rank", numbers),
                     numbers.size() > 1 ? plural : singular);
}

std::vector<Finding> diagnose(const std::vector<Job>& jobs) {
  // Causes come before symptoms, which decides between findings of equal cost.
  Findings findings;
  find_crowded_cores(jobs, findings);
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    const std::size_t first = findings.size();
    for (const auto find : {find_stuck, find_stragglers, find_starved, find_spin, find_gil,
                            find_gpu_waste, find_io, find_memory}) {
      find(jobs[job], findings);
    }
    for (Finding& finding : std::span(findings).subspan(first)) finding.jobs = {job};
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::seconds);
  return findings;
}

}  // namespace pysample::analysis
