#include "evidence.hpp"

#include <set>

namespace pysample::analysis {

Ranks select(const Job& job, const std::function<bool(const RankSummary&)>& is_wanted) {
  return select(all_of(job), is_wanted);
}

Ranks select(Ranks ranks, const std::function<bool(const RankSummary&)>& is_wanted) {
  std::erase_if(ranks, [&](const RankSummary* rank) { return !is_wanted(*rank); });
  return ranks;
}

double sum(const Ranks& ranks, const std::function<double(const RankSummary&)>& measure) {
  double total = 0;
  for (const RankSummary* rank : ranks) total += measure(*rank);
  return total;
}

double mean(const Ranks& ranks, const std::function<double(const RankSummary&)>& measure) {
  return ranks.empty() ? 0 : sum(ranks, measure) / static_cast<double>(ranks.size());
}

double run_time(const Ranks& ranks) {
  return sum(ranks, [](const RankSummary& rank) { return rank.time.after_startup(); });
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

std::vector<std::uint32_t> rank_numbers(const Ranks& ranks) {
  std::set<std::uint32_t> numbers;
  for (const RankSummary* summary : ranks) {
    if (const auto rank = summary->rank()) numbers.insert(*rank);
  }
  return {numbers.begin(), numbers.end()};
}

Finding make_finding(std::string kind, const Ranks& ranks, double seconds, Site site) {
  return {.kind = std::move(kind),
          .seconds = seconds,
          .ranks = rank_numbers(ranks),
          .site = std::move(site)};
}

std::string subject(const Ranks& ranks, std::string_view singular, std::string_view plural) {
  const auto numbers = rank_numbers(ranks);
  return fmt::format("{} {}", numbers.empty() ? "The program" : listed("Rank", numbers),
                     numbers.size() > 1 ? plural : singular);
}

}  // namespace pysample::analysis
