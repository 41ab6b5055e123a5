#include "evidence.hpp"

#include <set>

#include "frames/frame_roles.hpp"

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
          .site = std::move(site),
          .saving = seconds / static_cast<double>(std::max<std::size_t>(ranks.size(), 1))};
}

void note_inference(Finding& finding, const Ranks& ranks, bool is_inferred) {
  finding.is_inferred = is_inferred;
  if (!is_inferred) return;
  const bool can_layer_help =
      !ranks.front()->mpi_counts && commonest_wait(ranks).starts_with("MPI_");
  finding.message += " This is inferred from which ranks are outside such calls";
  finding.message += can_layer_help ? "; `record --mpi` shows the peers." : ".";
}

void note_unknown_time(Finding& finding, const Ranks& ranks) {
  const SiteCosts costs = costs_by_line(ranks);
  const auto line = costs.find(finding.site);
  if (line == costs.end() || ranks.front()->has_mpi_layer) return;
  const SiteCost& cost = line->second;
  if (cost.in_gaps <= (cost.time.own() + cost.time[Activity::CpuWait]) / 2) return;
  finding.is_inferred = true;
  finding.message +=
      " Most of the time at that line is of unknown kind, so it may be a wait for other ranks "
      "rather than work.";
}

bool are_waits_inferred(const Ranks& ranks) {
  const double inferred = sum(ranks, [](const RankSummary& rank) {
    double seconds = 0;
    for (const auto& [site, cost] : rank.mpi) seconds += cost.inferred;
    return seconds;
  });
  return inferred >
         sum(ranks, [](const RankSummary& rank) { return rank.time[Activity::Mpi]; }) / 2;
}

std::string commonest_wait(const Ranks& waiters) {
  std::map<std::string, double> waits;
  for (const RankSummary* rank : waiters) {
    for (SiteId id = 0; id < rank->sites.size(); ++id) {
      const Site& site = rank->sites[id];
      const SiteCost& cost = rank->costs[id];
      if (cost.time[Activity::Mpi] + cost.nccl == 0) continue;
      waits[site.file.empty() ? site.call : fmt::format("{} ({})", site.call, site.place())] +=
          cost.time[Activity::Mpi] + cost.nccl;
    }
  }
  const auto longest =
      std::ranges::max_element(waits, {}, [](const auto& wait) { return wait.second; });
  return longest == waits.end() ? "MPI" : longest->first;
}

double time_in_own_lines(const RankSummary& rank, const SiteCosts& team_costs, double others) {
  double seconds = 0;
  for (const auto& [site, cost] : costs_by_line(Ranks{&rank})) {
    const double usual = (team_costs.at(site).time.own() - cost.time.own()) / others;
    if (usual < cost.time.own() / 2) seconds += cost.time.own() - usual;
  }
  return seconds;
}

bool hands_out_work(const RankSummary& rank, const Ranks& team) {
  // With less than this share of the mean work, a rank's few samples do not show its lines.
  constexpr double kNegligibleShare = 0.05;
  const std::string wait = commonest_wait({&rank});
  const MpiNeed need = need_in(wait);
  const bool takes_messages = need == MpiNeed::Sender || need == MpiNeed::Envelope ||
                              need == MpiNeed::Requests || polls(need) ||
                              wait.starts_with("mpi4py.futures");
  if (!takes_messages || team.size() < 2) return false;
  const double work = rank.time.own();
  return work < kNegligibleShare * mean(
                                       team, [](const auto& one) { return one.time.own(); }) ||
         time_in_own_lines(rank, costs_by_line(team), static_cast<double>(team.size() - 1)) >
             work / 4;
}

std::string subject(const Ranks& ranks, std::string_view singular, std::string_view plural) {
  const auto numbers = rank_numbers(ranks);
  return fmt::format("{} {}", numbers.empty() ? "The program" : listed("Rank", numbers),
                     numbers.size() > 1 ? plural : singular);
}

}  // namespace pysample::analysis
