// A job whose ranks had all stopped moving when its recording ended.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// These are in seconds. A wait below `kShortestStuckWait` is usual in a healthy job, and a wait of
// `kSurelyStuckWait` counts however long the run was.
constexpr double kShortestStuckWait = 1.5;
constexpr double kSurelyStuckWait = 60;
// A wait between those two must take this share of the run.
constexpr double kLeastStuckShare = 0.3;
// The message says where this many groups of ranks are. The report's table has the rest.
constexpr std::size_t kMostGroupsTold = 6;

}  // namespace

Findings find_stuck(const Job& job) {
  using Wait = FinalWait::Wait;
  const Ranks live = select(job, [](const RankSummary& rank) { return !rank.last.empty(); });
  double seconds = INFINITY;
  bool waits_for_another = false;
  std::vector<const ProcessSnapshot*> snapshots;
  for (const RankSummary* rank : live) {
    const FinalWait& last_wait = rank->final_wait;
    if (last_wait.wait == Wait::None || last_wait.seconds < kShortestStuckWait ||
        !has_enough_samples(last_wait.seconds, *rank) ||
        last_wait.seconds <
            std::min(kSurelyStuckWait, kLeastStuckShare * rank->time.after_startup())) {
      return {};
    }
    seconds = std::min(seconds, last_wait.seconds);
    waits_for_another = waits_for_another || last_wait.wait != Wait::Sleep;
    snapshots.push_back(&rank->last.front());
  }
  if (!waits_for_another) return {};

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
    return rank.final_wait.wait != Wait::Sleep && !rank.sites[rank.final_wait.site].file.empty();
  });
  const RankSummary& named_rank = *summary_of(waiting != groups.rend() ? *waiting : groups.back());
  Finding finding = make_finding(
      "stuck", live, sum(live, [](const RankSummary& rank) { return rank.final_wait.seconds; }),
      named_rank.sites[named_rank.final_wait.site]);
  finding.message = fmt::format("Nothing has moved for the last {}: {}.", seconds_text(seconds),
                                fmt::join(places, "; "));
  finding.remedy = named_rank.final_wait.wait == Wait::Lock && !job.has_launcher()
                       ? "Every thread waits for a lock. Take locks in one order; `pysample dump` "
                         "shows each thread's stack."
                       : "Check that every rank makes the same collective calls, and that each "
                         "receive has its send.";
  return {finding};
}

}  // namespace pysample::analysis
