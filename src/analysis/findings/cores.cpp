// Threads that are ready to run and have no CPU, and why.
#include <set>

#include "finders.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;
using Cores = std::vector<std::uint32_t>;

// A rank counts as starved or delayed if it waits for a CPU for this share of its time. Less is
// usual on a shared host.
constexpr double kLeastCpuWaitShare = 0.2;
// Starved ranks are no finding if they lose less than this share of the whole job's time.
constexpr double kLeastStarvedShareOfJob = 0.02;
// The cgroup's limit is named as the cause if it held the rank back for this share of its time.
constexpr double kLeastThrottledShare = 0.1;
// The part of the run-queue time that did no harm is told from this share of the harmful part on.
constexpr double kLeastHarmlessShare = 0.1;
// Cores count as shared above this many busy ranks per core, and threads as too many above this
// many runnable threads per core. Both limits leave room for helper threads that run now and then.
constexpr double kCrowdedRanksPerCore = 1.25;
constexpr double kCrowdedThreadsPerCore = 1.4;
// A rank with more processes than this per runnable thread is a pool of processes, not of threads.
constexpr double kPoolProcessesPerThread = 0.7;

// The wait for a CPU according to the samples. It leaves out the time in which a rank waits for
// another one anyway.
double sampled_cpu_wait(const RankSummary& rank) { return rank.time[Activity::CpuWait]; }
double cpu_wait_in_mpi(const RankSummary& rank) { return rank.cpu_wait_in_mpi; }
// The wait for a CPU according to the kernel, which counts every wait of every thread.
double run_queue_time(const RankSummary& rank) { return rank.total(Counter::RunQueueTime) / 1e6; }
double runnable_threads(const RankSummary& rank) {
  return rank.time_runnable > 0 ? rank.runnable / rank.time_runnable : 0;
}

bool is_starved(const RankSummary& rank) {
  return sampled_cpu_wait(rank) >=
             kLeastCpuWaitShare * (sampled_cpu_wait(rank) + rank.time.own()) &&
         has_enough_samples(sampled_cpu_wait(rank), rank);
}

bool is_delayed(const RankSummary& rank) {
  return run_queue_time(rank) >= kLeastCpuWaitShare * rank.time.total() &&
         has_enough_samples(run_queue_time(rank), rank);
}

Site starved_line(const Ranks& ranks) {
  return heaviest(costs_by_line(ranks),
                  [](const SiteCost& cost) { return cost.time[Activity::CpuWait]; });
}

struct JobRank {
  std::size_t job;
  const RankSummary* rank;
};

// The ranks of one host that may run on one set of cores and nowhere else.
class RanksOnCores {
 public:
  RanksOnCores(const Cores& cores, const std::vector<JobRank>& host) {
    std::ranges::copy_if(host, std::back_inserter(ranks_), [&](const JobRank& member) {
      const Cores& own = member.rank->limits.cores;
      return !own.empty() && std::includes(cores.begin(), cores.end(), own.begin(), own.end());
    });
  }

  // How many of these ranks want a CPU, on average, while `rank` runs. That includes `rank`.
  [[nodiscard]] double busy_during(const RankSummary& rank) const {
    double busy = 0;
    for (const JobRank& member : ranks_) {
      const RankSummary& other = *member.rank;
      const double overlap = std::min(rank.end, other.end) - std::max(rank.start, other.start);
      if (overlap > 0 && other.time.after_startup() > 0)
        busy +=
            overlap / (rank.end - rank.start) * other.time_runnable / other.time.after_startup();
    }
    return busy;
  }

 private:
  std::vector<JobRank> ranks_;
};

std::string thread_settings(const RankSummary& rank) {
  const auto& variables = rank.limits.thread_variables;
  if (variables.empty()) return "OMP_NUM_THREADS and its kin were not set.";
  return fmt::format("It started with {}.", fmt::join(variables, " "));
}

Finding too_many_threads(const Ranks& ranks, double cores_each) {
  const RankSummary& first = *ranks.front();
  const bool is_pool =
      first.processes.size() > 2 && static_cast<double>(first.processes.size()) >
                                        kPoolProcessesPerThread * runnable_threads(first);
  Finding finding = make_finding("too-many-threads", ranks, sum(ranks, sampled_cpu_wait),
                                 heaviest(costs_by_line(ranks), &SiteCost::crowding));
  finding.message =
      fmt::format("{} {:.1f} {} at once (up to {}) on {:.2g} core{}{}, mostly in {}. {}",
                  subject(ranks, "runs", "each run"), mean(ranks, runnable_threads),
                  is_pool ? "processes" : "threads", first.most_runnable, cores_each,
                  cores_each == 1 ? "" : "s", ranks.size() > 1 ? " each" : "", finding.site.name(),
                  thread_settings(first));
  finding.remedy = fmt::format(
      "Set OMP_NUM_THREADS, OPENBLAS_NUM_THREADS, MKL_NUM_THREADS and NUMBA_NUM_THREADS to {}, and "
      "likewise the size of any pool, such as onnxruntime's intra_op_num_threads; or allow more "
      "cores.",
      std::max(1, static_cast<int>(cores_each)));
  if (is_pool)
    finding.remedy =
        fmt::format("Start at most {:.0f} worker processes, or allow more cores.", cores_each);
  return finding;
}

Finding shared_cores(const std::vector<JobRank>& members) {
  Ranks ranks;
  std::set<std::size_t> jobs;
  std::set<std::pair<std::string, std::uint32_t>> used;
  for (const JobRank& member : members) {
    ranks.push_back(member.rank);
    jobs.insert(member.job);
    for (const std::uint32_t core : member.rank->limits.cores)
      used.emplace(member.rank->header.host, core);
  }
  const RankSummary& first = *ranks.front();
  Cores on_first_host;
  for (const auto& [host, core] : used) {
    if (host == first.header.host) on_first_host.push_back(core);
  }
  Finding finding =
      make_finding("shared-cores", ranks, sum(ranks, sampled_cpu_wait), starved_line(ranks));
  finding.jobs.assign(jobs.begin(), jobs.end());
  const std::string who =
      jobs.size() == 1
          ? subject(ranks, "is", "are")
          : fmt::format("{} of {} are", counted(ranks.size(), first.rank() ? "rank" : "program"),
                        counted(jobs.size(), "job"));
  finding.message = fmt::format(
      "{} bound to the same {} ({} of the {} on {}), and wait for a CPU {} of the time.", who,
      counted(used.size(), "core"), listed("core", on_first_host), first.limits.available_cores,
      first.header.host,
      percent_text(finding.seconds + sum(ranks, cpu_wait_in_mpi), run_time(ranks)));
  finding.remedy =
      jobs.size() == 1
          ? "Give each rank cores of its own, as with `mpiexec --bind-to core`, or bind none."
          : "Each mpiexec picks the same cores. Start the jobs with `--bind-to none`, or give each "
            "its own with `--cpu-set` or taskset.";
  return finding;
}

// Such as "stress (processes 7, 8; 4.10 s of CPU)". The job's own processes are left out.
std::string competitors_of(const Job& job, const Ranks& ranks) {
  constexpr std::size_t kMostNames = 3;
  const std::string& host = ranks.front()->header.host;
  std::set<std::uint32_t> own;
  for (const RankSummary& rank : job.ranks) {
    if (rank.header.host != host) continue;
    for (const ProcessSummary& process : rank.processes)
      own.insert({process.process.pid, process.process.parent_pid});
  }
  // One of the ranks on the same cores looks for them all, but they may take turns.
  const auto shares_cores = [&](const RankSummary& rank) {
    return rank.header.host == host && std::ranges::any_of(ranks, [&](const RankSummary* one) {
             return one->header.host == host && one->limits.cores == rank.limits.cores;
           });
  };
  std::map<std::string, std::map<std::uint32_t, double>> by_name;
  for (const RankSummary* rank : select(job, shares_cores)) {
    std::map<std::uint32_t, double> seen;
    for (const auto& [pid, name, micros] : rank->competitors) {
      if (own.contains(pid) || rank->compiled_children.contains(name)) continue;
      double& most = by_name[name][pid];
      most = std::max(most, seen[pid] += static_cast<double>(micros) / 1e6);
    }
  }
  std::multimap<double, std::string, std::greater<>> texts;
  for (const auto& [name, processes] : by_name) {
    std::vector<std::uint32_t> pids;
    double seconds = 0;
    for (const auto& [pid, time] : processes) {
      pids.push_back(pid);
      seconds += time;
    }
    texts.emplace(seconds, fmt::format("{} ({}; at least {} of CPU)", name, listed("process", pids),
                                       seconds_text(seconds)));
  }
  std::vector<std::string> told;
  for (const auto& [seconds, text] : texts) {
    if (told.size() < kMostNames) told.push_back(text);
  }
  return fmt::to_string(fmt::join(told, ", "));
}

Finding starved(const Job& job, const Ranks& ranks, const Findings& causes) {
  const RankSummary& first = *ranks.front();
  Finding finding =
      make_finding("starved", ranks, sum(ranks, sampled_cpu_wait), starved_line(ranks));
  finding.message = fmt::format(
      "{} ready to run but without a CPU for {} of the run, mostly in {}. The kernel counts {} in "
      "run queues for all threads, start-up included",
      subject(ranks, "is", "are"), percent_text(finding.seconds, run_time(ranks)),
      finding.site.name_with_callee(), seconds_text(sum(ranks, run_queue_time)));
  const double harmless = sum(ranks, cpu_wait_in_mpi);
  if (harmless > kLeastHarmlessShare * finding.seconds) {
    finding.message +=
        fmt::format(". About {} of that falls in waits for other ranks, and counts as MPI",
                    seconds_text(harmless));
  }
  finding.message += '.';
  if (job.calls("MPI_")) note_unknown_time(finding, ranks);
  const std::string competitors = competitors_of(job, ranks);
  if (!competitors.empty()) finding.message += fmt::format(" The cores went to {}.", competitors);
  const double throttled = first.processes.front().usage.seconds(Counter::ThrottledTime);
  const Ranks neighbours =
      select(job, [&](const RankSummary& rank) { return rank.header.host == first.header.host; });
  const auto cause = std::ranges::find_if(
      causes, [&](const Finding& other) { return std::ranges::count(other.jobs, job.index) > 0; });
  if (throttled > kLeastThrottledShare * first.time.total()) {
    finding.message += fmt::format(" The cgroup allows {:g} CPUs, and was throttled for {}.",
                                   first.limits.cpu_quota_percent / 100.0, seconds_text(throttled));
    finding.remedy = "Raise the CPU limit of the container or job, or run fewer ranks and threads.";
  } else if (cause != causes.end()) {
    finding.remedy = fmt::format("That of {}, its cause.", cause->kind);
  } else if (first.limits.available_cores != 0 &&
             neighbours.size() > first.limits.available_cores) {
    finding.message += fmt::format(" {} has {} for {}.", first.header.host,
                                   counted(first.limits.available_cores, "core"),
                                   counted(neighbours.size(), "rank"));
    finding.remedy = "Run at most one rank per core.";
  } else {
    if (!first.limits.cores.empty())
      finding.message += fmt::format(" {} use {}.", subject({&first}, "may", ""),
                                     listed("core", first.limits.cores));
    finding.remedy = !competitors.empty()
                         ? "Stop or move those processes, or bind this job to other cores."
                         : "Other threads or processes use those cores: see which with `top -H`, "
                           "and move them or this job.";
  }
  finding.jobs = {job.index};
  return finding;
}

}  // namespace

Findings find_crowded_cores(const std::vector<Job>& jobs) {
  Findings findings;
  std::map<std::string, std::vector<JobRank>> hosts;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    for (const RankSummary& rank : jobs[job].ranks) hosts[rank.header.host].push_back({job, &rank});
  }
  std::vector<JobRank> sharing;
  std::map<std::size_t, std::pair<Ranks, double>> threaded;
  for (const auto& [name, host] : hosts) {
    std::map<Cores, RanksOnCores> ranks_by_cores;
    for (const auto& [job, rank] : host) {
      const Cores& cores = rank->limits.cores;
      if (cores.empty() || !is_delayed(*rank)) continue;
      const RanksOnCores& competitors =
          ranks_by_cores.try_emplace(cores, cores, host).first->second;
      const auto count = static_cast<double>(cores.size());
      const double busy = competitors.busy_during(*rank);
      if (busy > kCrowdedRanksPerCore * count && cores.size() < rank->limits.available_cores)
        sharing.push_back({job, rank});
      double cores_each = std::max(1.0, count / std::max(1.0, busy));
      if (const auto quota = rank->limits.cpu_quota_percent)
        cores_each = std::min(cores_each, std::max(1.0, quota / 100.0));
      if (runnable_threads(*rank) > kCrowdedThreadsPerCore * cores_each) {
        threaded[job].first.push_back(rank);
        threaded[job].second = cores_each;
      }
    }
  }
  if (sharing.size() > 1) findings.push_back(shared_cores(sharing));
  for (const auto& [job, entry] : threaded) {
    findings.push_back(too_many_threads(entry.first, entry.second));
    findings.back().jobs = {job};
  }
  return findings;
}

Findings find_starved(const std::vector<Job>& jobs) {
  Findings findings;
  std::optional<Findings> causes;
  for (const Job& job : jobs) {
    const Ranks ranks = select(job, is_starved);
    if (ranks.empty() ||
        sum(ranks, sampled_cpu_wait) < kLeastStarvedShareOfJob * run_time(all_of(job)))
      continue;
    if (!causes) causes = find_crowded_cores(jobs);
    findings.push_back(starved(job, ranks, *causes));
  }
  return findings;
}

}  // namespace pysample::analysis
