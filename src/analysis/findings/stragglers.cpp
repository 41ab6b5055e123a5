// Ranks that keep the others waiting in MPI.
#include <cmath>
#include <set>

#include "frames/frame_roles.hpp"
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// Late ranks are a finding once the waits for them take this share of the whole job's time.
constexpr double kLeastLoss = 0.08;
// A rank has more to do than is usual if it works this many times as long, and longer still by this
// many standard deviations of the sampling noise.
constexpr double kMoreWorkFactor = 1.2;
constexpr double kNoiseDeviations = 3;
// If some rank has more to do than is usual, any other rank is blamed only if it works at least
// this many times as long as usual.
constexpr double kSomeMoreWorkFactor = 1.1;
// A rank is named if it has more than a quarter of the blame of the most blamed one.
constexpr double kBlameDivisor = 4;
// A rank with less than this share of the busiest rank's work only hands out work.
constexpr double kMastersShareOfWork = 0.05;
// A late majority of ranks is looked for only if the busiest rank works this many times as long as
// the idlest.
constexpr double kMajorityWorkFactor = 1.5;

// A rank with less than this share of its extra time in lines of its own may have a slower core.
constexpr double kMostShareOfOwnLines = 0.5;

double own_time(const RankSummary& rank) { return rank.time.own() - rank.total(&SiteCost::nccl); }
double proven_blame_of(const RankSummary& rank) { return rank.total(&SiteCost::proven_blame); }
double own_time_at(const RankSummary* rank) { return own_time(*rank); }

// Compares whole runs, so it also shows a late rank whose steps are too short for blame to be
// proven in any one of them.
class WorkComparison {
 public:
  WorkComparison(const Ranks& team, double usual)
      : team_costs_(costs_by_line(team)),
        others_(static_cast<double>(team.size() - 1)),
        usual_(usual),
        // A busy rank's calls can be too short to be seen, so the changes count where there are
        // most.
        changes_(static_cast<double>(
            std::ranges::max(team, {}, &RankSummary::mpi_changes)->mpi_changes)) {}

  [[nodiscard]] bool has_more_to_do(const RankSummary& rank) const {
    const auto noise = [&](double uncertain_ticks) {
      return kNoiseDeviations * std::sqrt(uncertain_ticks) * rank.interval();
    };
    const double extra = own_time(rank) - usual_, margin = (kMoreWorkFactor - 1) * usual_;
    if (extra > margin + noise((own_time(rank) + usual_) / rank.interval())) return true;
    // Each change between work and MPI is known to one tick, so a few long steps give a more exact
    // sum than many short ones. A difference that small can also come from a slower core, unless it
    // is in lines that the others hardly run. Then no margin for such a core adds to the noise.
    return extra > std::max(margin, noise(2 * changes_)) && rank.mpi_wait() < extra &&
           time_in_own_lines(rank) > kMostShareOfOwnLines * extra;
  }

  [[nodiscard]] double time_in_own_lines(const RankSummary& rank) const {
    return analysis::time_in_own_lines(rank, team_costs_, others_);
  }

 private:
  SiteCosts team_costs_;
  double others_, usual_, changes_;
};

// The late line may be in a helper that several functions call, so its commonest caller is named
// too.
std::string caller_clause(const Ranks& culprits, const Site& line) {
  std::map<std::string, double> callers;
  for (const RankSummary* rank : culprits) {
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
  SiteCosts evidence;  // Their `blame` says how much each line sets these ranks apart.
  bool take_turns = true;
  bool run_common_lines = true;
};

Finding straggler(const Ranks& team, const Culprits& culprits) {
  const Site site = heaviest(culprits.evidence, &SiteCost::blame);
  Finding finding = make_finding("straggler", culprits.ranks, culprits.seconds, site);
  const std::set<const RankSummary*> late(culprits.ranks.begin(), culprits.ranks.end());
  const bool take_turns = late.size() == team.size() || (culprits.take_turns && late.size() > 1);
  const Ranks waiters =
      select(team, [&](const RankSummary& rank) { return take_turns || !late.contains(&rank); });
  const std::string share =
      percent_text(std::min(culprits.seconds, run_time(waiters)), run_time(waiters));
  const std::string where = site.name_with_callee() + caller_clause(culprits.ranks, site);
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
    if (culprits.run_common_lines) {
      finding.remedy =
          "The other ranks run the same lines in less time. Even out the data, or if it is even, "
          "look for a slower core or host.";
    }
  }
  const auto total = [&](double SiteCost::*cost) {
    return sum(culprits.ranks, [&](const RankSummary& rank) { return rank.total(cost); });
  };
  note_inference(finding, waiters, total(&SiteCost::inferred_blame) > total(&SiteCost::blame) / 2);
  note_unknown_time(finding, culprits.ranks);
  // Without the delay, each waiter would go on that much sooner.
  finding.saving =
      std::min(culprits.seconds, run_time(waiters)) / static_cast<double>(waiters.size());
  return finding;
}

// Ranks that are late because they pickle, or that hand their work on from one to the next, are
// told as such. If they meet in a collective after each turn, they are also a late rank that
// changes.
bool has_other_finding(const Job& job, const Culprits& culprits) {
  const auto line = culprits.evidence.find(heaviest(culprits.evidence, &SiteCost::blame));
  if (line == culprits.evidence.end()) return false;
  const SiteCost& cost = line->second;
  return (cost.pickling > cost.time.own() / 2 && !find_pickling(job).empty()) ||
         (cost.turns > cost.time.own() / 2 && !find_serial(job).empty() &&
          !starts_with_any(commonest_wait(all_of(job)), {"MPI_Barrier", "MPI_Bcast"}));
}

// `usual` is the own time of a rank that is not late. Late ranks make one finding for each function
// that they are late in, or with `as_one` a single finding.
Findings find_late_ranks(const Job& job, const Ranks& team, double usual, bool as_one) {
  const WorkComparison work(team, usual);
  const double all_proven = sum(team, proven_blame_of);
  const auto is_busier = [&](const RankSummary& rank) {
    // If it is proven to be late in some steps and to wait in many others, its total says little.
    const double half_extra = (own_time(rank) - usual) / 2;
    const bool is_late_in_turn =
        std::min({proven_blame_of(rank), all_proven - proven_blame_of(rank), rank.mpi_wait()}) >
        half_extra;
    return !is_late_in_turn && work.has_more_to_do(rank);
  };
  const Ranks ordinary = select(team, std::not_fn(is_busier));
  const Ranks busier = select(team, is_busier);
  const SiteCosts usual_costs = costs_by_line(ordinary);
  // If steps are shorter than the ticks, a delay cannot be followed along the ranks, and much of
  // the blame goes astray. So the waits are also estimated from the ranks' work.
  const double most_work = own_time(*std::ranges::max(team, {}, own_time_at));
  const double imbalance = sum(ordinary, [&](const RankSummary& rank) {
    return std::min(rank.mpi_wait() + rank.total(&SiteCost::nccl), most_work - own_time(rank));
  });
  const double excess =
      sum(busier, [&](const RankSummary& rank) { return own_time(rank) - usual; });
  const auto blame_of = [&](const RankSummary& rank) {
    if (is_busier(rank))
      return std::max(rank.total(&SiteCost::blame), imbalance * (own_time(rank) - usual) / excess);
    return busier.empty() || own_time(rank) > kSomeMoreWorkFactor * usual ? proven_blame_of(rank)
                                                                          : 0;
  };
  double most = 0;
  for (const RankSummary* rank : team) most = std::max(most, blame_of(*rank));

  std::map<std::pair<std::string, std::string>, Culprits> by_function;
  for (const RankSummary* rank :
       select(team, [&](const RankSummary& one) { return blame_of(one) > most / kBlameDivisor; })) {
    // The finding names the line that sets this rank apart, not the work that all ranks have.
    const bool always_late = is_busier(*rank);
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
    culprits.run_common_lines =
        culprits.run_common_lines &&
        work.time_in_own_lines(*rank) < kMostShareOfOwnLines * (own_time(*rank) - usual);
    // Ranks that are late in turn also wait for each other.
    culprits.take_turns =
        culprits.take_turns && !always_late && rank->mpi_wait() > blame_of(*rank) / kBlameDivisor;
    for (const auto& [line, cost] : evidence) culprits.evidence[line] += cost;
  }
  Findings findings;
  for (const auto& [function, culprits] : by_function) {
    const double per_waiter =
        culprits.seconds /
        static_cast<double>(culprits.take_turns ? team.size() - 1 : ordinary.size());
    if (culprits.seconds >= kLeastLoss * run_time(all_of(job)) &&
        !has_other_finding(job, culprits) && has_enough_samples(per_waiter, job.ranks.front())) {
      findings.push_back(straggler(team, culprits));
    }
  }
  return findings;
}

// A master does little, and waits for its workers' messages by design.
bool is_master(const RankSummary& rank, const Ranks& team, double most_work) {
  return own_time(rank) < kMastersShareOfWork * most_work || hands_out_work(rank, team);
}

// Whether one rank does nearly all of the team's waiting, and does so as a master.
bool only_master_waits(const Job& job, const Ranks& team, double most_work) {
  const RankSummary& waiter = *std::ranges::max(team, {}, &RankSummary::mpi_wait);
  const double others = sum(team, &RankSummary::mpi_wait) - waiter.mpi_wait();
  const bool has_workers = team.size() > 2 || own_time(waiter) < kMastersShareOfWork * most_work;
  return job.ranks.size() > 2 && has_workers && others < kLeastLoss * run_time(team) &&
         hands_out_work(waiter, team);
}

Findings find_in_team(const Job& job, const Ranks& team) {
  Ranks by_work = team;
  std::ranges::sort(by_work, {}, own_time_at);
  const double most_work = own_time(*by_work.back());
  if (only_master_waits(job, team, most_work)) return {};
  const double median_work = own_time(*by_work[(by_work.size() - 1) / 2]);
  if (Findings findings = find_late_ranks(job, team, median_work, false); !findings.empty())
    return findings;

  // If most ranks are late, the median is late too, so the idlest rank is taken as the usual one.
  const auto idlest = std::ranges::find_if(
      by_work, [&](const RankSummary* rank) { return !is_master(*rank, team, most_work); });
  if (idlest == by_work.end() || kMajorityWorkFactor * own_time(**idlest) >= most_work) return {};
  return find_late_ranks(job, team, own_time(**idlest), true);
}

}  // namespace

Findings find_stragglers(const Job& job) {
  if (job.ranks.size() < 2) return {};
  // In a deadlock, the ranks outside MPI are often not the cause, so they are not blamed.
  const Findings stuck = find_stuck(job);
  if (!stuck.empty() && stuck.front().seconds > job.time()[Activity::Mpi] / 2) return {};
  // A rank is compared only with those that it waits for, or that wait for it.
  std::map<std::uint32_t, Ranks> teams;
  for (const RankSummary& rank : job.ranks) teams[rank.team].push_back(&rank);
  Findings findings;
  for (const auto& [leader, team] : teams) {
    if (team.size() > 1) std::ranges::move(find_in_team(job, team), std::back_inserter(findings));
  }
  return findings;
}

}  // namespace pysample::analysis
