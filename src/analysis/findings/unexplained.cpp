// Waits whose cause the recordings do not show.
#include "finders.hpp"

namespace pysample::analysis {

Finding describe_unexplained(const Job& job, const Cause& cause) {
  const bool is_mpi = cause.resource == Resource::UnknownMpi;
  Finding finding = finding_of("unexplained", job, cause, ranks_with(job, cause.resource));
  finding.message =
      fmt::format("{} of the run is spent {}, and no cause is known. The largest part is in {}.",
                  percent_text(cause.seconds_of_resource, job.ledger.after_startup()),
                  is_mpi ? "in MPI" : "asleep", finding.site.name_with_callee());
  finding.remedy =
      !is_mpi ? "See what each thread waits in with `pysample report --threads --tree`."
      : job.ranks.size() < job.world_size()
          ? "Give `report` the files of all ranks."
          : "The call had not ended with the recording. See whether it moves with `pysample dump`.";
  return finding;
}

// Processes without a rank share one recording, whose time is that of whichever of them works. So
// the waits of the others show only in their own rows.
Findings find_mpi_without_ranks(const Job& job) {
  const RankSummary& recording = job.ranks.front();
  if (job.has_launcher() || recording.processes.size() < 2) return {};
  const ProcessSummary& waiter = *std::ranges::max_element(
      recording.processes, {}, [](const ProcessSummary& one) { return one.time[Activity::Mpi]; });
  const double seconds = waiter.time[Activity::Mpi];
  if (seconds < kLeastLoss * recording.time.total() || !has_enough_samples(seconds, recording))
    return {};
  Finding finding = make_finding("unexplained", all_of(job), seconds, {});
  finding.message = fmt::format(
      "Process {} spends {} of its time in MPI. No cause is known, since the processes had no "
      "launcher's variables to tell their ranks.",
      waiter.process.pid, percent_text(seconds, waiter.time.total()));
  finding.remedy = "Put pysample right after the launcher, as in `mpiexec pysample record -- ...`.";
  return {finding};
}

}  // namespace pysample::analysis
