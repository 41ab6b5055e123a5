// A job whose ranks had all stopped moving when its recording ended.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// These are in seconds. A wait below `kShortestStuckWait` is usual in a healthy job, and a wait of
// `kSurelyStuckWait` counts however long the run was. One in between must be much of the run.
constexpr double kShortestStuckWait = 1.5;
constexpr double kSurelyStuckWait = 60;
// The message says where this many groups of ranks are. The report's table has the rest.
constexpr std::size_t kMostGroupsTold = 6;

bool has_waited_long(const RankSummary& rank) {
  const FinalWait& wait = rank.final_wait;
  return wait.wait != FinalWait::Kind::None && wait.seconds >= kShortestStuckWait &&
         has_enough_samples(wait.seconds, rank);
}

// Ranks that have met may just have much data to move. A barrier has none.
bool may_be_transfer(const Waits& waits) {
  return std::ranges::any_of(waits.waits, [](const RankWait& wait) {
    if (wait.may_be_transfer && wait.call.bytes) return true;
    return wait.has_met && profile::need_of(wait.call.function) != profile::MpiNeed::Meeting;
  });
}

std::string explanation(const Waits& waits) {
  const std::vector<std::string> clauses = waits.clauses(kMostGroupsTold);
  std::string text;
  if (!clauses.empty()) text = fmt::format(" Of these, {}.", fmt::join(clauses, "; "));
  if (!waits.cycle.empty()) text += fmt::format(" {}.", waits.verdict());
  return text;
}

}  // namespace

Findings find_stuck(const Job& job) {
  using Kind = FinalWait::Kind;
  Ranks live = select(job, [](const RankSummary& rank) { return !rank.last.empty(); });
  if (std::ranges::none_of(live, [](const RankSummary* rank) { return has_waited_long(*rank); }))
    return {};
  const Waits waits = job.waits();
  // A cycle never ends, whatever the other ranks do and however long the run has been.
  const Ranks in_cycle = select(live, [&](const RankSummary& rank) {
    return std::ranges::count(waits.cycle, rank.rank()) > 0;
  });
  const bool is_deadlock =
      !in_cycle.empty() && waits.is_cycle_certain && select(in_cycle, has_waited_long) == in_cycle;
  if (is_deadlock) {
    live = select(live, [](const RankSummary& rank) {
      return has_waited_long(rank) && rank.final_wait.wait == Kind::Mpi;
    });
  }
  double seconds = INFINITY;
  bool waits_for_another = false;
  std::vector<const ProcessSnapshot*> snapshots;
  for (const RankSummary* rank : live) {
    const FinalWait& last_wait = rank->final_wait;
    const double least = std::min(kSurelyStuckWait, kLeastLoss * rank->time.after_startup());
    if (!is_deadlock && (!has_waited_long(*rank) || last_wait.seconds < least)) return {};
    seconds = std::min(seconds, last_wait.seconds);
    waits_for_another = waits_for_another || last_wait.wait != Kind::Sleep;
    snapshots.push_back(&rank->last.front());
  }
  if (!waits_for_another) return {};
  if (!is_deadlock && seconds < kSurelyStuckWait && may_be_transfer(waits)) return {};

  const std::vector<Group> groups = group_alike(snapshots);
  std::vector<std::string> places;
  for (const Group& group :
       std::span(groups).first(std::min<std::size_t>(groups.size(), kMostGroupsTold)))
    places.push_back(group.headline());
  // The finding points at the line of the smallest group that waits for another, since the mistake
  // is most likely where few ranks have gone another way than the rest.
  const auto summary_of = [&](const Group& group) {
    return *std::ranges::find(live, group.first,
                              [](const RankSummary* rank) { return rank->last.data(); });
  };
  const auto waiting = std::find_if(groups.rbegin(), groups.rend(), [&](const Group& group) {
    const RankSummary& rank = *summary_of(group);
    return rank.final_wait.wait != Kind::Sleep && !rank.sites[rank.final_wait.site].file.empty();
  });
  const RankSummary& named_rank = *summary_of(waiting != groups.rend() ? *waiting : groups.back());
  Finding finding = make_finding(
      "stuck", live, sum(live, [](const RankSummary& rank) { return rank.final_wait.seconds; }),
      named_rank.sites[named_rank.final_wait.site]);
  finding.saving = seconds;
  finding.message = fmt::format("Nothing has moved for the last {}: {}.", seconds_text(seconds),
                                fmt::join(places, "; ")) +
                    explanation(waits);
  finding.remedy = named_rank.final_wait.wait == Kind::Lock && !job.has_launcher()
                       ? "Every thread waits for a lock. Take locks in one order; `pysample dump` "
                         "shows each thread's stack."
                       : "Check that every rank makes the same collective calls, and that each "
                         "receive has its send.";
  return {finding};
}

}  // namespace pysample::analysis
