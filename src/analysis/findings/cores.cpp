// Threads that are ready to run and have no CPU, and why.
#include <set>

#include "evidence.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;
using Cores = std::vector<std::uint32_t>;

// A rank that waits for a CPU inside MPI may have had nothing to do anyway.
double lost(const Digest& rank) { return rank.time[Activity::CpuWait]; }
double delay(const Digest& rank) { return rank.total(Counter::RunQueueTime) / 1e6; }
double threads_of(const Digest& rank) {
  return rank.time_runnable > 0 ? rank.runnable / rank.time_runnable : 0;
}

bool is_starved(const Digest& rank) {
  return lost(rank) >= 0.2 * (lost(rank) + rank.time.own()) && has_enough_samples(lost(rank), rank);
}

bool is_delayed(const Digest& rank) {
  return delay(rank) >= 0.2 * rank.time.total() && has_enough_samples(delay(rank), rank);
}

Site starved_line(const Ranks& ranks) {
  return heaviest(costs_by_line(ranks),
                  [](const SiteCost& cost) { return cost.time[Activity::CpuWait]; });
}

struct Tenant {
  std::size_t job;
  const Digest* rank;
};

// The ranks of one host that may run on one set of cores and nowhere else.
class Tenancy {
 public:
  Tenancy(const Cores& cores, const std::vector<Tenant>& host) {
    std::ranges::copy_if(host, std::back_inserter(tenants_), [&](const Tenant& tenant) {
      const Cores& own = tenant.rank->limits.cores;
      return !own.empty() && std::includes(cores.begin(), cores.end(), own.begin(), own.end());
    });
  }

  // How many of them want a CPU while `rank` runs, itself included.
  [[nodiscard]] double busy_during(const Digest& rank) const {
    double busy = 0;
    for (const Tenant& tenant : tenants_) {
      const Digest& other = *tenant.rank;
      const double overlap = std::min(rank.end, other.end) - std::max(rank.start, other.start);
      if (overlap > 0 && other.time.after_startup() > 0)
        busy +=
            overlap / (rank.end - rank.start) * other.time_runnable / other.time.after_startup();
    }
    return busy;
  }

 private:
  std::vector<Tenant> tenants_;
};

std::string thread_settings(const Digest& rank) {
  const auto& variables = rank.limits.thread_variables;
  if (variables.empty()) return "OMP_NUM_THREADS and its kin were not set.";
  return fmt::format("It started with {}.", fmt::join(variables, " "));
}

Finding too_many_threads(const Ranks& ranks, double cores_each) {
  const Digest& first = *ranks.front();
  const bool is_pool = first.processes.size() > 2 &&
                       static_cast<double>(first.processes.size()) > 0.7 * threads_of(first);
  Finding finding = make_finding("too-many-threads", ranks, sum(ranks, lost),
                                 heaviest(costs_by_line(ranks), &SiteCost::crowding));
  finding.message =
      fmt::format("{} {:.1f} {} at once (up to {}) on {:.2g} core{}{}, mostly in {}. {}",
                  subject(ranks, "runs", "each run"), mean(ranks, threads_of),
                  is_pool ? "processes" : "threads", first.most_runnable, cores_each,
                  cores_each == 1 ? "" : "s", ranks.size() > 1 ? " each" : "", finding.site.name(),
                  thread_settings(first));
  finding.remedy = fmt::format(
      "Set OMP_NUM_THREADS, OPENBLAS_NUM_THREADS, MKL_NUM_THREADS and NUMBA_NUM_THREADS to {}, and "
      "likewise the size of any "
      "pool, such as onnxruntime's intra_op_num_threads; or allow more cores.",
      std::max(1, static_cast<int>(cores_each)));
  if (is_pool)
    finding.remedy =
        fmt::format("Start at most {:.0f} worker processes, or allow more cores.", cores_each);
  return finding;
}

Finding shared_cores(const std::vector<Tenant>& tenants) {
  Ranks ranks;
  std::set<std::size_t> jobs;
  std::set<std::pair<std::string, std::uint32_t>> used;
  for (const Tenant& tenant : tenants) {
    ranks.push_back(tenant.rank);
    jobs.insert(tenant.job);
    for (const std::uint32_t core : tenant.rank->limits.cores)
      used.emplace(tenant.rank->header.host, core);
  }
  const Digest& first = *ranks.front();
  Cores on_first_host;
  for (const auto& [host, core] : used) {
    if (host == first.header.host) on_first_host.push_back(core);
  }
  Finding finding = make_finding("shared-cores", ranks, sum(ranks, lost), starved_line(ranks));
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
      percent_text(std::min(sum(ranks, delay), run_time(ranks)), run_time(ranks)));
  finding.remedy =
      jobs.size() == 1
          ? "Give each rank cores of its own, as with `mpiexec --bind-to core`, or bind none."
          : "Each mpiexec picks the same cores. Start the jobs with `--bind-to none`, or give each "
            "its own with `--cpu-set` or taskset.";
  return finding;
}

}  // namespace

void find_crowded_cores(const std::vector<Job>& jobs, Findings& findings) {
  std::map<std::string, std::vector<Tenant>> hosts;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    for (const Digest& rank : jobs[job].ranks) hosts[rank.header.host].push_back({job, &rank});
  }
  std::vector<Tenant> sharing;
  std::map<std::size_t, std::pair<Ranks, double>> threaded;
  for (const auto& [name, host] : hosts) {
    std::map<Cores, Tenancy> tenancies;
    for (const auto& [job, rank] : host) {
      const Cores& cores = rank->limits.cores;
      if (cores.empty() || !is_delayed(*rank)) continue;
      const Tenancy& tenancy = tenancies.try_emplace(cores, cores, host).first->second;
      const auto count = static_cast<double>(cores.size());
      const double busy = tenancy.busy_during(*rank);
      if (busy > 1.25 * count && cores.size() < rank->limits.available_cores)
        sharing.push_back({job, rank});
      double cores_each = std::max(1.0, count / std::max(1.0, busy));
      if (const auto quota = rank->limits.cpu_quota_percent)
        cores_each = std::min(cores_each, std::max(1.0, quota / 100.0));
      if (threads_of(*rank) > 1.4 * cores_each) {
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
}

void find_starved(const Job& job, Findings& findings) {
  const Ranks ranks = select(job, is_starved);
  if (ranks.empty() || sum(ranks, lost) < 0.02 * run_time(all_of(job))) return;
  const Digest& first = *ranks.front();
  Finding finding = make_finding("starved", ranks, sum(ranks, lost), starved_line(ranks));
  finding.message = fmt::format(
      "{} ready to run but without a CPU for {} of the run, mostly in {}. The kernel counts {} in "
      "run queues.",
      subject(ranks, "is", "are"), percent_text(finding.seconds, run_time(ranks)),
      finding.site.name(), seconds_text(sum(ranks, delay)));
  const double throttled = first.processes.front().usage.seconds(Counter::ThrottledTime);
  const Ranks neighbours =
      select(job, [&](const Digest& rank) { return rank.header.host == first.header.host; });
  const auto cause = std::ranges::find_if(findings, [&](const Finding& other) {
    return (other.kind == "shared-cores" || other.kind == "too-many-threads") &&
           std::ranges::count(other.jobs, job.index) > 0;
  });
  if (throttled > 0.1 * first.time.total()) {
    finding.message += fmt::format(" The cgroup allows {:g} CPUs, and was throttled for {}.",
                                   first.limits.cpu_quota_percent / 100.0, seconds_text(throttled));
    finding.remedy = "Raise the CPU limit of the container or job, or run fewer ranks and threads.";
  } else if (cause != findings.end()) {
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
    finding.remedy =
        "Other threads or processes use those cores: see which with `top -H`, and move them or "
        "this job.";
  }
  findings.push_back(std::move(finding));
}

}  // namespace pysample::analysis
