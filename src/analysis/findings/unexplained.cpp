// What is said of a job for which no cause has been found.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// From this share of the time on, waits without a known cause are a finding. From the second on,
// the summary of a job without findings mentions them.
constexpr double kLeastUnexplainedShare = 0.3;
constexpr double kLeastMentionedShare = 0.1;
// With fewer ticks than this, having no finding says nothing.
constexpr std::uint64_t kLeastTicksToJudge = 50;
// A rank that works for less than this share of its time, and mostly receives, hands out work.
constexpr double kMostWorkOfMaster = 0.2;

struct Loss {
  Activity activity;
  const char* name;
  const char* next_step;
};
constexpr std::array kLosses{
    Loss{Activity::Mpi, "in MPI", "See who waits for whom in `pysample report -o report.html`."},
    Loss{Activity::Sleep, "asleep",
         "See what each thread waits in with `pysample report --threads --tree`."},
    Loss{Activity::Io, "in I/O", "See the calls beneath that line with `pysample report --tree`."},
    Loss{Activity::CpuWait, "without a CPU", "See what else runs on the host with `top`."}};

double lost_in(const SiteCost& cost, Activity activity) {
  return cost.time[activity] - (activity == Activity::Sleep ? cost.wanted_sleep : 0);
}

// A master waits by design, so one such rank is left out.
Ranks without_master(const Job& job) {
  Ranks ranks = all_of(job);
  const auto idlest =
      std::ranges::min_element(ranks, {}, [](const RankSummary* rank) { return rank->time.own(); });
  if (ranks.size() > 1 && hands_out_work(**idlest, ranks) &&
      (*idlest)->time.own() < kMostWorkOfMaster * (*idlest)->time.after_startup())
    ranks.erase(idlest);
  return ranks;
}

// A wait for a rank that is still starting counts as start-up here.
SiteCost total_cost(const Ranks& ranks) {
  SiteCost total;
  for (const RankSummary* rank : ranks) {
    for (const SiteCost& cost : rank->costs) total += cost;
    const double waits = std::min(rank->waits_for_startup, rank->time[Activity::Mpi]);
    total.time[Activity::Mpi] -= waits;
    total.time[Activity::Startup] += waits;
  }
  return total;
}

bool hides_mpi(const Job& job) { return job.has_launcher() && !job.shows_mpi(); }

// Processes without a rank share one recording, whose time is that of whichever of them works. So
// the waits of the others show only in their own rows.
Findings find_mpi_without_ranks(const Job& job) {
  const RankSummary& recording = job.ranks.front();
  if (job.has_launcher() || recording.processes.size() < 2) return {};
  const ProcessSummary& waiter = *std::ranges::max_element(
      recording.processes, {}, [](const ProcessSummary& one) { return one.time[Activity::Mpi]; });
  const double seconds = waiter.time[Activity::Mpi];
  if (seconds < kLeastUnexplainedShare * recording.time.total() ||
      !has_enough_samples(seconds, recording))
    return {};
  Finding finding = make_finding("unexplained", all_of(job), seconds, {});
  finding.message = fmt::format(
      "Process {} spends {} of its time in MPI. No cause is known, since the processes had no "
      "launcher's variables to tell their ranks.",
      waiter.process.pid, percent_text(seconds, waiter.time.total()));
  finding.remedy = "Put pysample right after the launcher, as in `mpiexec pysample record -- ...`.";
  return {finding};
}

}  // namespace

Findings find_unexplained(const Job& job) {
  const Ranks ranks = without_master(job);
  const SiteCost total = total_cost(ranks);
  double seconds = 0;
  for (const Loss& loss : kLosses) seconds += lost_in(total, loss.activity);
  if (seconds < kLeastUnexplainedShare * run_time(ranks) ||
      !has_enough_samples(seconds / static_cast<double>(ranks.size()), *ranks.front()))
    return find_mpi_without_ranks(job);
  const Loss& largest = *std::ranges::max_element(
      kLosses, {}, [&](const Loss& loss) { return lost_in(total, loss.activity); });
  Finding finding = make_finding("unexplained", ranks, seconds,
                                 heaviest(costs_by_line(ranks), [&](const SiteCost& cost) {
                                   return lost_in(cost, largest.activity);
                                 }));
  finding.message = fmt::format(
      "{} of the run is not the program's own work, and no cause is known. The largest part, {}, "
      "is spent {}, mostly in {}.",
      percent_text(seconds, run_time(ranks)),
      percent_text(lost_in(total, largest.activity), run_time(ranks)), largest.name,
      finding.site.name_with_callee());
  finding.remedy = largest.next_step;
  if (largest.activity != Activity::Mpi) return {finding};
  if (job.ranks.size() < job.world_size()) {
    finding.remedy = "Give `report` the files of all ranks.";
  } else if (ranks.front()->skipped > 0) {
    finding.remedy = fmt::format(
        "Crowded cores left each rank only about {} samples. Record a longer run, or use `-r 100`.",
        ranks.front()->ticks);
  } else if (!ranks.front()->mpi_counts && commonest_wait(ranks).starts_with("MPI_")) {
    finding.remedy = "Record again with `--mpi`, which shows each call's peers, and at `-r 1000`.";
  }
  return {finding};
}

std::string describe_without_findings(const std::vector<Job>& jobs) {
  Ranks ranks;
  for (const Job& job : jobs) std::ranges::copy(without_master(job), std::back_inserter(ranks));
  if (std::ranges::all_of(ranks,
                          [](const RankSummary* rank) { return rank->ticks < kLeastTicksToJudge; }))
    return "None: there are too few samples to tell. Record for longer, or at a higher rate.";
  if (std::ranges::any_of(jobs, hides_mpi))
    return "None, but this recording cannot show MPI. Record with native frames, or with `--mpi`.";

  const SiteCost total = total_cost(ranks);
  const double whole = total.time.total();
  std::map<std::string, double> parts{{"in start-up", total.time[Activity::Startup]}};
  double lost = total.time[Activity::Startup];
  for (const Loss& loss : kLosses) lost += parts[loss.name] = lost_in(total, loss.activity);
  std::map<std::string, double> own_parts{{"in time.sleep", total.wanted_sleep},
                                          {"waiting for the GPU", total.time[Activity::Gpu]}};
  for (const RankSummary* rank : ranks) {
    for (const auto& [name, seconds] : rank->phases) {
      if (name.starts_with("compiling")) own_parts[name] += seconds;
    }
    for (const auto& [name, seconds] : rank->compiled_children)
      own_parts["in the program " + name] += seconds;
  }
  const auto list = [&](const std::map<std::string, double>& all) {
    std::vector<std::string> shares;
    for (const auto& [name, seconds] : all) {
      if (seconds >= kLeastMentionedShare * whole)
        shares.push_back(fmt::format("{} {}", percent_text(seconds, whole), name));
    }
    return fmt::to_string(fmt::join(shares, ", "));
  };
  const double unknown = total.time[Activity::Unknown];
  const std::string own_share = percent_text(std::max(0.0, whole - lost - unknown), whole);
  std::string text = "None. The time goes to the program's own work";
  if (unknown >= kLeastMentionedShare * whole) {
    text = fmt::format(
        "None in what could be seen. {} of the time is in compiled code of unknown kind, and {} is "
        "known to be the program's own work",
        percent_text(unknown, whole), own_share);
  } else if (lost + unknown >= kLeastMentionedShare * whole) {
    text = fmt::format("None. {} of the time is the program's own work", own_share);
  }
  if (const std::string shares = list(own_parts); !shares.empty())
    text += fmt::format(", with {}", shares);
  if (const std::string shares = list(parts); !shares.empty())
    text += fmt::format(". It also spends {}", shares);
  return text + '.';
}

}  // namespace pysample::analysis
