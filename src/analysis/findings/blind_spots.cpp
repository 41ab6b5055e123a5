// What a recording could not show, so that a finding may be missing, and what to run to see it.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// The shortest interval at which a thread can be stopped safely on every common kernel, in seconds.
constexpr double kLongestKernelTick = 0.004;

double time_in_gaps(const RankSummary& rank) { return rank.total(&SiteCost::in_gaps); }
double workers_time_in_gaps(const RankSummary& rank) { return rank.workers_in_gaps; }

Ranks ranks_with_gaps(const Job& job, double (*seconds)(const RankSummary&)) {
  return select(job, [&](const RankSummary& rank) {
    return seconds(rank) >= kLeastShare * rank.time.after_startup() &&
           has_enough_samples(seconds(rank), rank);
  });
}

std::string ways_to_close_gaps(const Job& job, bool may_hide_mpi, bool has_busy_workers) {
  std::vector<std::string> ways;
  if (may_hide_mpi) ways.emplace_back("with `--mpi`");
  if (job.ranks.front().interval() < kLongestKernelTick) ways.emplace_back("at the default rate");
  if (has_busy_workers)
    ways.push_back(fmt::format("with one thread{}", job.has_launcher() ? " a rank" : ""));
  constexpr std::string_view kSetting =
      "ask for perf events if you lack them: kernel.perf_event_paranoid=2 allows them";
  if (ways.empty()) return fmt::format("To see more, {}.", kSetting);
  return fmt::format("To see more, record {}; or {}.", fmt::join(ways, ", or "), kSetting);
}

// Empty if the gaps are too few to matter.
std::string describe_gaps(const Job& job, bool has_inexact_efficiency) {
  Ranks ranks = ranks_with_gaps(job, time_in_gaps);
  if (ranks.empty() && has_inexact_efficiency) ranks = all_of(job);
  const Ranks with_workers = ranks_with_gaps(job, workers_time_in_gaps);
  if (ranks.empty() && with_workers.empty()) return {};

  std::vector<std::string> amounts, hidden;
  const bool may_hide_mpi = !ranks.empty() && job.world_size() > 1 && job.calls("MPI_") &&
                            !job.ranks.front().has_mpi_layer;
  if (!ranks.empty()) {
    amounts.push_back(
        fmt::format("{} of the time{}", percent_text(sum(ranks, time_in_gaps), run_time(ranks)),
                    job.ranks.size() > 1 ? " of " + listed("rank", rank_numbers(ranks)) : ""));
  }
  if (may_hide_mpi) hidden.emplace_back("waits in MPI");
  if (!with_workers.empty()) {
    amounts.push_back(seconds_text(sum(with_workers, workers_time_in_gaps)) +
                      " of the libraries' threads");
    hidden.emplace_back("idle workers that spin");
  }
  const bool has_busy_workers = std::ranges::any_of(job.ranks, [](const RankSummary& rank) {
    return rank.runnable > (1 + kLeastShare) * rank.time_runnable;
  });
  return fmt::format(
      "Native frames could not be read safely for {}, so {}. {}", fmt::join(amounts, " and for "),
      hidden.empty() ? "only the Python lines are known there"
                     : fmt::format("{} may hide there", fmt::join(hidden, " and ")),
      ways_to_close_gaps(job, may_hide_mpi, has_busy_workers || !with_workers.empty()));
}

}  // namespace

std::vector<std::string> blind_spots(const Job& job) {
  std::vector<std::string> notes;
  const auto efficiency = job.efficiency();
  const bool is_inexact = job.ranks.size() > 1 && efficiency && !efficiency->is_exact();
  if (job.ranks.front().has_frames_of_running_threads()) {
    if (std::string gaps = describe_gaps(job, is_inexact); !gaps.empty())
      notes.push_back(std::move(gaps));
  } else if (is_inexact) {
    notes.emplace_back(
        "Without native frames, only mpi4py's own calls show as MPI, and other libraries' waits "
        "may "
        "hide in the Python time. To see them, record with `--mpi`.");
  }
  if (std::ranges::any_of(job.ranks, &RankSummary::uses_nvtx) &&
      std::ranges::all_of(job.ranks, [](const RankSummary& rank) { return rank.tasks.empty(); }))
    notes.emplace_back("The program uses NVTX. To see its ranges as tasks, record with `--nvtx`.");
  return notes;
}

}  // namespace pysample::analysis
