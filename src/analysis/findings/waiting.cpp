// Ranks that wait for each other: for a while, or for ever.
#include <cmath>
#include <set>

#include "evidence.hpp"

namespace pysample::analysis {
namespace {

constexpr double kLeastLoss = 0.08;  // Of the job's time.

double own_time(const Digest& rank) { return rank.time.own(); }

// Over the whole run. This also shows a late rank whose steps are shorter than the interval.
bool has_more_to_do(const Digest& rank, double usual) {
  const double noise = 3 * std::sqrt((own_time(rank) + usual) * rank.interval());
  return own_time(rank) > 1.2 * usual + noise;
}

std::string commonest_wait(const Ranks& waiters) {
  std::map<std::string, double> waits;
  for (const Digest* rank : waiters) {
    for (SiteId id = 0; id < rank->sites.size(); ++id) {
      const Site& site = rank->sites[id];
      if (!site.call.starts_with("MPI_")) continue;
      waits[site.file.empty() ? site.call : fmt::format("{} ({})", site.call, site.place())] +=
          rank->costs[id].time[Activity::Mpi];
    }
  }
  const auto longest =
      std::ranges::max_element(waits, {}, [](const auto& wait) { return wait.second; });
  return longest == waits.end() ? "MPI" : longest->first;
}

// For a helper that several functions call, the caller is the real news.
std::string caller_clause(const Ranks& culprits, const Site& line) {
  std::map<std::string, double> callers;
  for (const Digest* rank : culprits) {
    for (SiteId id = 0; id < rank->sites.size(); ++id) {
      const Site& site = rank->sites[id];
      if (site.line == line.line && site.file == line.file)
        callers[site.caller] += rank->costs[id].blame;
    }
  }
  const auto most =
      std::ranges::max_element(callers, {}, [](const auto& caller) { return caller.second; });
  return most == callers.end() || most->first.empty() ? "" : ", called from " + most->first;
}

struct Culprits {
  Ranks ranks;
  double seconds = 0;
  SiteCosts evidence;  // In `blame`.
  bool take_turns = true;
};

Finding describe(const Job& job, const Culprits& culprits) {
  const Site site = heaviest(culprits.evidence, &SiteCost::blame);
  Finding finding = make_finding("straggler", culprits.ranks, culprits.seconds, site);
  const std::set<const Digest*> late(culprits.ranks.begin(), culprits.ranks.end());
  const bool take_turns =
      late.size() == job.ranks.size() || (culprits.take_turns && late.size() > 1);
  const Ranks waiters =
      select(job, [&](const Digest& rank) { return take_turns || !late.contains(&rank); });
  const std::string share =
      percent_text(std::min(culprits.seconds, run_time(waiters)), run_time(waiters));
  const std::string where = site.name() + caller_clause(culprits.ranks, site);
  if (take_turns) {
    finding.message = fmt::format(
        "The late rank changes from step to step ({}), and the others wait in {} for {} of the "
        "run. Meanwhile it is in {}.",
        listed("rank", finding.ranks), commonest_wait(waiters), share, where);
    finding.remedy =
        "Even out the work of each step, hand it out on demand, or synchronise less often.";
  } else {
    finding.message =
        fmt::format("{} {} waiting in {} for {} of the run. Meanwhile {} in {}.",
                    subject(culprits.ranks, "keeps", "keep"), counted(waiters.size(), "rank"),
                    commonest_wait(waiters), share, late.size() == 1 ? "it is" : "they are", where);
    finding.remedy = "Spread that work over the ranks, move it out of the loop, or make it faster.";
  }
  return finding;
}

// `usual` is the own time of a rank that is not late.
bool find_late_ranks(const Job& job, double usual, bool as_one, Findings& findings) {
  const Ranks ordinary =
      select(job, [&](const Digest& rank) { return !has_more_to_do(rank, usual); });
  const Ranks busier = select(job, [&](const Digest& rank) { return has_more_to_do(rank, usual); });
  const SiteCosts usual_costs = costs_by_line(ordinary);
  // Along a chain of neighbours, a delay reaches the others long after the late rank has moved on.
  const double most_work = own_time(std::ranges::max(job.ranks, {}, own_time));
  const double imbalance = sum(ordinary, [&](const Digest& rank) {
    return std::min(rank.time[Activity::Mpi], most_work - own_time(rank));
  });
  const double excess = sum(busier, [&](const Digest& rank) { return own_time(rank) - usual; });
  const auto blame_of = [&](const Digest& rank) {
    if (has_more_to_do(rank, usual))
      return std::max(rank.total(&SiteCost::blame), imbalance * (own_time(rank) - usual) / excess);
    return busier.empty() || own_time(rank) > 1.1 * usual ? rank.total(&SiteCost::proven_blame) : 0;
  };
  double most = 0;
  for (const Digest& rank : job.ranks) most = std::max(most, blame_of(rank));

  std::map<std::pair<std::string, std::string>, Culprits> by_function;
  for (const Digest* rank :
       select(job, [&](const Digest& one) { return blame_of(one) > most / 4; })) {
    // The line to name is the one that sets it apart, not the work that all ranks have.
    const bool always_late = has_more_to_do(*rank, usual);
    SiteCosts evidence = costs_by_line(Ranks{rank});
    for (auto& [site, cost] : evidence) {
      const auto usual_cost = usual_costs.find(site);
      const double common =
          usual_cost == usual_costs.end()
              ? 0
              : usual_cost->second.time.own() / static_cast<double>(ordinary.size());
      cost.blame = always_late ? std::max(0.0, cost.time.own() - common) : cost.proven_blame;
    }
    const Site site = heaviest(evidence, &SiteCost::blame);
    Culprits& culprits = by_function[as_one ? std::pair<std::string, std::string>()
                                            : std::pair(site.file, site.function)];
    culprits.ranks.push_back(rank);
    culprits.seconds += blame_of(*rank);
    culprits.take_turns = culprits.take_turns && !always_late;
    for (const auto& [line, cost] : evidence) culprits.evidence[line] += cost;
  }
  const std::size_t before = findings.size();
  for (const auto& [function, culprits] : by_function) {
    const double per_waiter =
        culprits.seconds /
        static_cast<double>(culprits.take_turns ? job.ranks.size() - 1 : ordinary.size());
    if (culprits.seconds >= kLeastLoss * run_time(all_of(job)) &&
        has_enough_samples(per_waiter, job.ranks.front())) {
      findings.push_back(describe(job, culprits));
    }
  }
  return findings.size() > before;
}

// A master does little, and waits for its workers' messages by design.
bool is_master(const Digest& rank, double most_work) {
  const std::string wait = commonest_wait({&rank});
  return own_time(rank) < 0.05 * most_work || wait.starts_with("MPI_Recv") ||
         wait.starts_with("MPI_Wait") || wait.find("robe") < 10;
}

}  // namespace

void find_stragglers(const Job& job, Findings& findings) {
  if (job.ranks.size() < 2) return;
  // In a deadlock, a rank outside MPI is a bystander as often as a cause.
  const bool is_stuck =
      !findings.empty() && findings.back().kind == "stuck" && findings.back().jobs.empty();
  if (is_stuck && findings.back().seconds > job.time()[Activity::Mpi] / 2) return;
  Ranks by_work = all_of(job);
  std::ranges::sort(by_work, {}, [](const Digest* rank) { return own_time(*rank); });
  if (find_late_ranks(job, own_time(*by_work[(by_work.size() - 1) / 2]), false, findings)) return;
  // Most ranks may be the late ones.
  const auto idlest = std::ranges::find_if(
      by_work, [&](const Digest* rank) { return !is_master(*rank, own_time(*by_work.back())); });
  if (idlest != by_work.end() && 1.5 * own_time(**idlest) < own_time(*by_work.back()))
    find_late_ranks(job, own_time(**idlest), true, findings);
}

void find_stuck(const Job& job, Findings& findings) {
  using Wait = Stillness::Wait;
  constexpr double kShortest = 1.5;
  constexpr double kSurelyLong = 60;
  const Ranks live = select(job, [](const Digest& rank) { return !rank.last.empty(); });
  double seconds = INFINITY;
  bool waits_for_another = false;
  std::vector<const ProcessSnapshot*> snapshots;
  for (const Digest* rank : live) {
    const Stillness& still = rank->still;
    if (still.wait == Wait::None || still.seconds < kShortest ||
        !has_enough_samples(still.seconds, *rank) ||
        still.seconds < std::min(kSurelyLong, 0.3 * rank->time.after_startup())) {
      return;
    }
    seconds = std::min(seconds, still.seconds);
    waits_for_another = waits_for_another || still.wait != Wait::Sleep;
    snapshots.push_back(&rank->last.front());
  }
  if (!waits_for_another) return;

  const std::vector<Group> groups = group_alike(snapshots);
  std::vector<std::string> places;
  for (const Group& group : std::span(groups).first(std::min<std::size_t>(groups.size(), 6)))
    places.push_back(group.headline());
  // The smallest group that waits for another is the odd one out.
  const auto digest_of = [&](const Group& group) {
    return *std::ranges::find(live, group.first,
                              [](const Digest* rank) { return rank->last.data(); });
  };
  const auto waiting = std::find_if(groups.rbegin(), groups.rend(), [&](const Group& group) {
    const Digest& rank = *digest_of(group);
    return rank.still.wait != Wait::Sleep && !rank.sites[rank.still.site].file.empty();
  });
  const Digest& odd = *digest_of(waiting != groups.rend() ? *waiting : groups.back());
  Finding finding =
      make_finding("stuck", live, sum(live, [](const Digest& rank) { return rank.still.seconds; }),
                   odd.sites[odd.still.site]);
  finding.message = fmt::format("Nothing has moved for the last {}: {}.", seconds_text(seconds),
                                fmt::join(places, "; "));
  finding.remedy = odd.still.wait == Wait::Lock && !job.has_launcher()
                       ? "Every thread waits for a lock. Take locks in one order; `pysample dump` "
                         "shows each thread's stack."
                       : "Check that every rank makes the same collective calls, and that each "
                         "receive has its send.";
  findings.push_back(std::move(finding));
}

}  // namespace pysample::analysis
