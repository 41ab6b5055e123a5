#include "pysample/resources/limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <sstream>

#include "pysample/os/procfs.hpp"

namespace pysample::resources {
namespace {

namespace fs = std::filesystem;
using profile::Limits;
using profile::MemoryLimit;

constexpr std::array kThreadVariables{
    "OMP_NUM_THREADS",        "OMP_THREAD_LIMIT",       "OMP_WAIT_POLICY",
    "OPENBLAS_NUM_THREADS",   "GOTO_NUM_THREADS",       "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",       "NUMBA_NUM_THREADS",      "NUMEXPR_NUM_THREADS",
    "NUMEXPR_MAX_THREADS",    "RAYON_NUM_THREADS",      "POLARS_MAX_THREADS",
    "VECLIB_MAXIMUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"};

// 0 for "max", for -1 and for a file that is not there.
std::uint64_t number_in(const fs::path& path, int skipped = 0) {
  std::ifstream file(path);
  std::int64_t value = 0;
  for (; skipped >= 0; --skipped) file >> value;
  return file ? static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0)) : 0;
}

// Counts the cores in a file that holds a list such as 0-3,8.
std::uint32_t count_listed(const fs::path& path) {
  std::ifstream file(path);
  std::uint32_t count = 0;
  for (std::uint32_t first = 0; file >> first; file.ignore()) {
    std::uint32_t last = first;
    if (file.peek() == '-') file.ignore() >> last;
    count += last - first + 1;
  }
  return count;
}

void lower_memory(Limits& limits, MemoryLimit kind, std::uint64_t bytes, const std::string& scope) {
  if (bytes == 0 || bytes >= limits.memory_bytes) return;
  limits.memory_limit = kind;
  limits.memory_bytes = bytes;
  limits.memory_scope = scope;
}

// Cgroup versions 1 and 2 use different file names, and a missing file counts as 0, so the values
// of both versions are added.
void apply_cgroup(const fs::path& folder, Allowance& allowance) {
  Limits& limits = allowance.limits;
  // From Slurm 26.05, a job's folder is no longer named by its id, but stays in slurmstepd's scope.
  const bool is_slurm = folder.native().find("/job_") != std::string::npos ||
                        folder.native().find("slurmstepd.scope/") != std::string::npos;
  lower_memory(limits, is_slurm ? MemoryLimit::Slurm : MemoryLimit::Cgroup,
               number_in(folder / "memory.max") + number_in(folder / "memory.limit_in_bytes"),
               folder);
  const auto cores = count_listed(folder / "cpuset.cpus.effective") +
                     count_listed(folder / "cpuset.effective_cpus");
  // Slurm may bind each task by a cpuset of its own.
  if (cores != 0 && !folder.filename().native().starts_with("task_")) {
    limits.available_cores = std::min(limits.available_cores, cores);
  }
  const auto quota = number_in(folder / "cpu.max") + number_in(folder / "cpu.cfs_quota_us");
  if (quota == 0) return;
  const auto period = number_in(folder / "cpu.max", 1) + number_in(folder / "cpu.cfs_period_us");
  const auto percent = static_cast<std::uint32_t>(100 * quota / std::max<std::uint64_t>(period, 1));
  if (limits.cpu_quota_percent != 0 && percent >= limits.cpu_quota_percent) return;
  limits.cpu_quota_percent = percent;
  allowance.throttling_file = folder / "cpu.stat";
}

void apply_environment(std::span<const std::string> environment, Limits& limits) {
  const auto value_of = [&](const std::string& name) {
    const auto found = std::ranges::find_if(
        environment,
        [start = name + '='](const std::string& entry) { return entry.starts_with(start); });
    return found == environment.end() ? std::string() : found->substr(name.size() + 1);
  };
  const auto number_of = [&](const char* name) {
    return std::strtoull(value_of(name).c_str(), nullptr, 10);
  };
  for (const std::string name : kThreadVariables) {
    if (!value_of(name).empty()) limits.thread_variables.push_back(name + '=' + value_of(name));
  }
  limits.slurm_cores = static_cast<std::uint32_t>(number_of("SLURM_CPUS_ON_NODE"));
  const std::uint64_t start = number_of("SLURM_JOB_START_TIME"),
                      end = number_of("SLURM_JOB_END_TIME");
  if (start != 0 && end > start) limits.slurm_seconds = static_cast<std::uint32_t>(end - start);
  const std::uint64_t per_node = number_of("SLURM_MEM_PER_NODE");
  const std::uint64_t mebibytes =
      per_node != 0 ? per_node : number_of("SLURM_MEM_PER_CPU") * number_of("SLURM_CPUS_ON_NODE");
  lower_memory(limits, MemoryLimit::Slurm, mebibytes << 20, value_of("SLURM_JOB_ID"));
}

}  // namespace

Allowance find_allowance(std::string_view cgroups, const fs::path& mounts,
                         std::span<const std::string> environment) {
  Allowance allowance{
      {.available_cores = static_cast<std::uint32_t>(::sysconf(_SC_NPROCESSORS_ONLN)),
       .memory_limit = MemoryLimit::Host,
       .memory_bytes =
           static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))}};
  apply_environment(environment, allowance.limits);
  std::istringstream lines{std::string(cgroups)};
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (!controllers.empty() && controllers != "memory" &&
        controllers.find("cpu") == std::string::npos)
      continue;
    fs::path folder = mounts / controllers;
    // RHEL 7 lists "cpuacct,cpu" but mounts "cpu,cpuacct", with a link for each controller.
    if (std::error_code ignored; !fs::exists(folder, ignored))
      folder = mounts / controllers.substr(0, controllers.find(','));
    apply_cgroup(folder, allowance);
    for (const fs::path& part : fs::path(path).relative_path())
      apply_cgroup(folder /= part, allowance);
  }
  return allowance;
}

Allowance allowance_of(pid_t pid, std::span<const std::string> environment) {
  return find_allowance(os::read_proc(pid, "cgroup").value_or(""), "/sys/fs/cgroup", environment);
}

std::vector<std::uint32_t> cores_of(std::span<const pid_t> tids) {
  using Mask = std::array<unsigned long, 128>;  // The kernel allows 8,192 cores.
  Mask all{};
  for (const pid_t tid : tids) {
    Mask own{};
    ::sched_getaffinity(tid, sizeof own, reinterpret_cast<cpu_set_t*>(own.data()));
    std::ranges::transform(all, own, all.begin(), std::bit_or());
  }
  std::vector<std::uint32_t> cores;
  for (std::uint32_t word = 0; word < all.size(); ++word) {
    for (auto bits = all[word]; bits != 0; bits &= bits - 1)
      cores.push_back(word * 64 + std::countr_zero(bits));
  }
  return cores;
}

}  // namespace pysample::resources
