// Threads that are ready to run and have no CPU, and why.
#include <set>

#include "finders.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;
using Cores = std::vector<std::uint32_t>;

// Cores are crowded above this many busy ranks or threads each, which leaves room for helper
// threads that run now and then.
constexpr double kCrowdedPerCore = 1.3;

// The wait for a CPU according to the kernel, which counts every wait of every thread.
double run_queue_time(const RankSummary& rank) { return rank.total(Counter::RunQueueTime) / 1e6; }
double runnable_threads(const RankSummary& rank) {
  return rank.time_runnable > 0 ? rank.runnable / rank.time_runnable : 0;
}

// The ranks of one host that may run on one set of cores and nowhere else.
class RanksOnCores {
 public:
  RanksOnCores(const Cores& cores, const Ranks& host) {
    std::ranges::copy_if(host, std::back_inserter(ranks_), [&](const RankSummary* rank) {
      const Cores& own = rank->limits.cores;
      return !own.empty() && std::includes(cores.begin(), cores.end(), own.begin(), own.end());
    });
  }

  // How many of these ranks want a CPU, on average, while `rank` runs. That includes `rank`.
  [[nodiscard]] double busy_during(const RankSummary& rank) const {
    double busy = 0;
    for (const RankSummary* member : ranks_) {
      const RankSummary& other = *member;
      const double overlap = std::min(rank.end, other.end) - std::max(rank.start, other.start);
      if (overlap > 0 && other.time.after_startup() > 0)
        busy +=
            overlap / (rank.end - rank.start) * other.time_runnable / other.time.after_startup();
    }
    return busy;
  }

 private:
  Ranks ranks_;
};

std::string thread_settings(const RankSummary& rank) {
  const auto& variables = rank.limits.thread_variables;
  if (variables.empty()) return "OMP_NUM_THREADS and its kin were not set.";
  return fmt::format("It started with {}.", fmt::join(variables, " "));
}

// A pool that is made anew for each epoch has had many workers, but few at a time.
int most_workers_at_once(const RankSummary& rank) {
  std::vector<std::pair<double, int>> changes;
  for (const ProcessSummary& process : rank.processes) {
    if (process.role == "worker")
      changes.insert(changes.end(), {{process.start, 1}, {process.end, -1}});
  }
  std::ranges::sort(changes);
  int alive = 0, most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, alive += change);
  return most;
}

void describe_too_many_threads(const Ranks& ranks, double cores_each, Finding& finding) {
  const RankSummary& first = *ranks.front();
  const int workers = most_workers_at_once(first);
  // The processes are too many by themselves if each has about one busy thread.
  const bool is_pool = static_cast<double>(workers) > std::round(cores_each) &&
                       runnable_threads(first) < kCrowdedPerCore * static_cast<double>(workers + 1);
  finding.kind = "too-many-threads";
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
    finding.remedy = fmt::format("Start at most {}, or allow more cores.",
                                 counted(std::max(1L, std::lround(cores_each)), "worker"));
}

// `ranks` are those of all the finding's jobs.
void describe_shared_cores(const Ranks& ranks, Finding& finding) {
  const std::vector<std::size_t>& jobs = finding.jobs;
  std::set<std::pair<std::string, std::uint32_t>> used;
  for (const RankSummary* rank : ranks) {
    for (const std::uint32_t core : rank->limits.cores) used.emplace(rank->header.host, core);
  }
  const RankSummary& first = *ranks.front();
  Cores on_first_host;
  for (const auto& [host, core] : used) {
    if (host == first.header.host) on_first_host.push_back(core);
  }
  finding.kind = "shared-cores";
  finding.ranks = rank_numbers(ranks);
  const std::string who =
      jobs.size() == 1
          ? subject(ranks, "is", "are")
          : fmt::format("{} of {} are", counted(ranks.size(), first.rank() ? "rank" : "program"),
                        counted(jobs.size(), "job"));
  finding.message = fmt::format(
      "{} bound to the same {} ({} of the {} on {}), and wait for a CPU {} of the time.", who,
      counted(used.size(), "core"), listed("core", on_first_host), first.limits.available_cores,
      first.header.host,
      percent_text(std::min(sum(ranks, run_queue_time), run_time(ranks)), run_time(ranks)));
  finding.remedy =
      jobs.size() == 1
          ? "Give each rank cores of its own, as with `mpiexec --bind-to core`, or bind none."
          : "Each mpiexec picks the same cores. Start the jobs with `--bind-to none`, or give each "
            "its own with `--cpu-set` or taskset.";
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

void describe_starved(const Job& job, const Ranks& ranks, const Cause& cause, Finding& finding) {
  const RankSummary& first = *ranks.front();
  finding.message = fmt::format(
      "{} ready to run but without a CPU, mostly in {}. That costs {} of the run. The kernel "
      "counts {} in run queues for all threads, start-up included.",
      subject(ranks, "is", "are"), finding.site.name_with_callee(),
      percent_text(finding.seconds, job.ledger.after_startup()),
      seconds_text(sum(ranks, run_queue_time)));
  if (job.calls("MPI_")) note_unknown_time(job, cause, finding);
  const std::string competitors = competitors_of(job, ranks);
  if (!competitors.empty()) finding.message += fmt::format(" The cores went to {}.", competitors);
  const double throttled = first.processes.front().usage.seconds(Counter::ThrottledTime);
  const Ranks neighbours =
      select(job, [&](const RankSummary& rank) { return rank.header.host == first.header.host; });
  if (throttled > kLeastShare * first.time.total()) {
    finding.message += fmt::format(" The cgroup allows {:g} CPUs, and was throttled for {}.",
                                   first.limits.cpu_quota_percent / 100.0, seconds_text(throttled));
    finding.remedy = "Raise the CPU limit of the container or job, or run fewer ranks and threads.";
  } else if (first.limits.available_cores != 0 &&
             neighbours.size() > first.limits.available_cores) {
    finding.message += fmt::format(" {} has {} for {}.", first.header.host,
                                   counted(first.limits.available_cores, "core"),
                                   counted(neighbours.size(), "rank"));
    finding.remedy = "Run at most one rank per core.";
  } else if (competitors.empty() && !first.limits.cores.empty() &&
             first.most_runnable > first.limits.cores.size()) {
    finding.message += fmt::format(" Up to {} of its own threads want the {} at once.",
                                   first.most_runnable, counted(first.limits.cores.size(), "core"));
    finding.remedy =
        "Allow more cores, or start fewer workers. If a scheduler keeps one busy, make the tasks "
        "larger.";
  } else {
    if (!first.limits.cores.empty())
      finding.message += fmt::format(" {} use {}.", subject({&first}, "may", ""),
                                     listed("core", first.limits.cores));
    finding.remedy = !competitors.empty()
                         ? "Stop or move those processes, or bind this job to other cores."
                         : "Other threads or processes use those cores: see which with `top -H`, "
                           "and move them or this job.";
  }
}

}  // namespace

Findings find_core_waits(const std::vector<Job>& jobs) {
  std::map<std::string, Ranks> hosts;
  for (const RankSummary* rank : all_of(jobs)) hosts[rank->header.host].push_back(rank);
  std::map<std::pair<std::string, Cores>, RanksOnCores> neighbours;
  Findings findings;
  Finding shared;
  Ranks sharing;
  for (const Job& job : jobs) {
    const std::vector<Cause> causes = large_causes(job, Resource::Core);
    if (causes.empty()) continue;
    const Ranks ranks = ranks_with(job, Resource::Core);
    // Waits for the core that pysample has taken are no fault of the job's.
    const auto profiler_time = [](const RankSummary& rank) {
      return profile::in_seconds(rank.profiler_cpu);
    };
    if (sum(ranks, profiler_time) > sum(ranks, run_queue_time) / 2) continue;
    const RankSummary& first = *ranks.front();
    const Cores& cores = first.limits.cores;
    const std::string& host = first.header.host;
    const double busy =
        neighbours.try_emplace({host, cores}, cores, hosts[host]).first->second.busy_during(first);
    const auto count = static_cast<double>(cores.size());
    double cores_each = std::max(1.0, count / std::max(1.0, busy));
    if (const auto quota = first.limits.cpu_quota_percent)
      cores_each = std::min(cores_each, std::max(1.0, quota / 100.0));

    Finding finding = make_finding("starved", ranks, causes.front().seconds_of_resource,
                                   job.ledger.site(causes.front().line));
    finding.resource = Resource::Core;
    finding.jobs = {job.index};
    if (!cores.empty() && busy > kCrowdedPerCore * count &&
        cores.size() < first.limits.available_cores) {
      sharing.insert(sharing.end(), ranks.begin(), ranks.end());
      finding.seconds += shared.seconds;
      finding.jobs.insert(finding.jobs.begin(), shared.jobs.begin(), shared.jobs.end());
      shared = std::move(finding);
      continue;
    }
    if (!cores.empty() && runnable_threads(first) > kCrowdedPerCore * cores_each) {
      describe_too_many_threads(ranks, cores_each, finding);
    } else {
      describe_starved(job, ranks, causes.front(), finding);
    }
    findings.push_back(std::move(finding));
  }
  if (!sharing.empty()) {
    describe_shared_cores(sharing, shared);
    findings.push_back(std::move(shared));
  }
  return findings;
}

}  // namespace pysample::analysis
