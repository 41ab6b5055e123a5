// Threads that keep a CPU busy while they wait for work.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// Workers also spin for a moment when their library is loaded, and at the end of each loop.
constexpr double kLeastSpinSeconds = 0.4;

}  // namespace

Findings find_spin(const Job& job) {
  const auto spin = [](const RankSummary& rank) { return rank.total(&SiteCost::spin); };
  const Ranks ranks = select(job, [&](const RankSummary& rank) {
    const double busy = std::max(rank.time.after_startup(), rank.cpu_seconds());
    return spin(rank) >= std::max(kLeastSpinSeconds, kLeastLoss * busy) &&
           has_enough_samples(spin(rank), rank);
  });
  if (ranks.empty()) return {};
  Finding finding = make_finding("spin", ranks, sum(ranks, spin),
                                 heaviest(costs_by_line(ranks), &SiteCost::spin));
  finding.message = fmt::format(
      "{} {} of {} CPU time in OpenMP or BLAS workers that busy-wait for work, mostly while the "
      "main thread is in {}.",
      subject(ranks, "spends", "spend"),
      percent_text(finding.seconds,
                   std::max(finding.seconds, sum(ranks, &RankSummary::cpu_seconds))),
      ranks.size() > 1 ? "their" : "its", finding.site.name());
  // Spinning costs wall time only where it keeps the program itself from a core.
  finding.resource = Resource::Core;
  finding.remedy =
      "Set OMP_WAIT_POLICY=passive (KMP_BLOCKTIME=0 for Intel's runtime), or use fewer threads, as "
      "with OMP_NUM_THREADS=1.";
  return {finding};
}

}  // namespace pysample::analysis
