// Threads that burn a CPU for nothing, and threads that take turns.
#include "evidence.hpp"

namespace pysample::analysis {
namespace {

Ranks ranks_with(const Job& job, double SiteCost::*cost, double share_of_run) {
  return select(job, [&](const Digest& rank) {
    return rank.total(cost) >= share_of_run * rank.time.after_startup() &&
           has_enough_samples(rank.total(cost), rank);
  });
}

}  // namespace

void find_spin(const Job& job, Findings& findings) {
  const auto spin = [](const Digest& rank) { return rank.total(&SiteCost::spin); };
  const auto cpu = [](const Digest& rank) {
    return (rank.total(profile::Counter::UserTime) + rank.total(profile::Counter::SystemTime)) /
           1e6;
  };
  Ranks ranks = ranks_with(job, &SiteCost::spin, 0.25);
  // Workers also spin for a moment when their library is loaded, and at the end of each loop.
  std::erase_if(ranks,
                [&](const Digest* rank) { return spin(*rank) < std::max(0.4, 0.2 * cpu(*rank)); });
  if (ranks.empty()) return;
  Finding finding = make_finding("spin", ranks, sum(ranks, spin),
                                 heaviest(costs_by_line(ranks), &SiteCost::spin));
  finding.message = fmt::format(
      "{} {} of {} CPU time in OpenMP or BLAS workers that busy-wait for work, mostly while the "
      "main thread is in {}.",
      subject(ranks, "spends", "spend"),
      percent_text(finding.seconds, std::max(finding.seconds, sum(ranks, cpu))),
      ranks.size() > 1 ? "their" : "its", finding.site.name());
  finding.remedy =
      "Set OMP_WAIT_POLICY=passive (KMP_BLOCKTIME=0 for Intel's runtime), or use fewer threads, as "
      "with OMP_NUM_THREADS=1.";
  findings.push_back(std::move(finding));
}

void find_gil(const Job& job, Findings& findings) {
  const Ranks ranks = ranks_with(job, &SiteCost::gil_waits, 0.25);
  if (ranks.empty()) return;
  const SiteCosts costs = costs_by_line(ranks);
  Finding finding = make_finding(
      "gil", ranks, sum(ranks, [](const Digest& rank) { return rank.total(&SiteCost::gil_waits); }),
      heaviest(costs, &SiteCost::gil_held));
  finding.message = fmt::format(
      "{} {:.1f} threads waiting for the GIL on average, mostly in {}. Meanwhile {} holds it.",
      subject(ranks, "has", "each have"), finding.seconds / run_time(ranks),
      heaviest(costs, &SiteCost::gil_waits).name(), finding.site.name());
  finding.remedy =
      "Threads cannot run Python code side by side. Use processes, or code that releases the GIL, "
      "such as NumPy or numba's nogil.";
  findings.push_back(std::move(finding));
}

}  // namespace pysample::analysis
