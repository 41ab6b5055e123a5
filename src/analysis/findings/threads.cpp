// Threads that keep a CPU busy while they wait for work, and threads that wait for the GIL.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// Spinning, or waiting for the GIL, is a finding once it adds up to this share of one thread's
// time.
constexpr double kLeastThreadWaste = 0.25;
// Workers also spin for a moment when their library is loaded, and at the end of each loop. So the
// spinning must take this many seconds, and this share of the rank's CPU time.
constexpr double kLeastSpinSeconds = 0.4;
constexpr double kLeastSpinShareOfCpu = 0.2;

Ranks ranks_with(const Job& job, double SiteCost::*cost) {
  return select(job, [&](const RankSummary& rank) {
    return rank.total(cost) >= kLeastThreadWaste * rank.time.after_startup() &&
           has_enough_samples(rank.total(cost), rank);
  });
}

}  // namespace

Findings find_spin(const Job& job) {
  const auto spin = [](const RankSummary& rank) { return rank.total(&SiteCost::spin); };
  Ranks ranks = ranks_with(job, &SiteCost::spin);
  std::erase_if(ranks, [&](const RankSummary* rank) {
    return spin(*rank) < std::max(kLeastSpinSeconds, kLeastSpinShareOfCpu * rank->cpu_seconds());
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
  // Spinning costs wall time only where it keeps the program itself from a CPU.
  finding.saving =
      std::min(finding.saving,
               mean(ranks, [](const RankSummary& rank) { return rank.time[Activity::CpuWait]; }));
  finding.remedy =
      "Set OMP_WAIT_POLICY=passive (KMP_BLOCKTIME=0 for Intel's runtime), or use fewer threads, as "
      "with OMP_NUM_THREADS=1.";
  return {finding};
}

Findings find_gil(const Job& job) {
  const Ranks ranks = ranks_with(job, &SiteCost::gil_waits);
  if (ranks.empty()) return {};
  const SiteCosts costs = costs_by_line(ranks);
  Finding finding = make_finding(
      "gil", ranks,
      sum(ranks, [](const RankSummary& rank) { return rank.total(&SiteCost::gil_waits); }),
      heaviest(costs, &SiteCost::gil_held));
  finding.message = fmt::format(
      "{} {:.1f} threads waiting for the GIL on average, mostly in {}. Meanwhile {} holds it.",
      subject(ranks, "has", "each have"), finding.seconds / run_time(ranks),
      heaviest(costs, &SiteCost::gil_waits).name(), finding.site.name());
  // The threads could at best run side by side, as far as there are cores for them.
  const double threads = 1 + finding.seconds / run_time(ranks);
  const auto cores = static_cast<double>(ranks.front()->limits.cores.size());
  finding.saving = run_time(ranks) / static_cast<double>(ranks.size()) *
                   (1 - 1 / (cores > 0 ? std::min(threads, cores) : threads));
  finding.remedy =
      "Threads cannot run Python code side by side. Use processes, or code that releases the GIL, "
      "such as NumPy or numba's nogil.";
  return {finding};
}

}  // namespace pysample::analysis
