#include "pysample/resources/limits.hpp"

#include <unistd.h>

#include <fstream>

#include "catch.hpp"

using namespace pysample;
using profile::MemoryLimit;
namespace fs = std::filesystem;

namespace {

struct Mounts {
  ~Mounts() {
    std::error_code ignored;
    fs::remove_all(root, ignored);
  }
  void put(const fs::path& file, const char* text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }
  fs::path root = fs::temp_directory_path() / ("pysample-cgroups-" + std::to_string(::getpid()));
};

}  // namespace

TEST_CASE_METHOD(Mounts, "the tightest limit among a cgroup's ancestors counts") {
  put("slurm/job_7/memory.max", "1000000");
  put("slurm/job_7/cpu.max", "150000 100000");
  put("slurm/job_7/cpuset.cpus.effective", "5");
  put("slurm/job_7/step_0/memory.max", "max");
  put("slurm/job_7/step_0/cpu.max", "max 100000");
  const auto [limits, throttling] = resources::find_allowance("0::/slurm/job_7/step_0\n", root, {});
  CHECK(limits.memory_bytes == 1'000'000);
  CHECK(limits.memory_limit == MemoryLimit::Slurm);
  CHECK(limits.cpu_quota_percent == 150);
  CHECK(limits.available_cores == 1);
  CHECK(throttling == root / "slurm/job_7/cpu.stat");
}

TEST_CASE_METHOD(Mounts, "version 1 has a tree for each controller") {
  put("memory/memory.limit_in_bytes", "9223372036854771712");
  put("memory/box/memory.limit_in_bytes", "2000000");
  put("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  put("cpu,cpuacct/box/cpu.cfs_quota_us", "50000");
  put("cpu,cpuacct/box/cpu.cfs_period_us", "100000");
  const auto limits =
      resources::find_allowance("4:memory:/box\n2:cpu,cpuacct:/box\n", root, {}).limits;
  CHECK(limits.memory_bytes == 2'000'000);
  CHECK(limits.memory_limit == MemoryLimit::Cgroup);
  CHECK(limits.cpu_quota_percent == 50);
}

TEST_CASE_METHOD(Mounts, "RHEL 7 lists the controllers in another order than it mounts them") {
  put("cpu,cpuacct/box/cpu.cfs_quota_us", "50000");
  put("cpu,cpuacct/box/cpu.cfs_period_us", "100000");
  fs::create_directory_symlink("cpu,cpuacct", root / "cpuacct");
  CHECK(resources::find_allowance("2:cpuacct,cpu:/box\n", root, {}).limits.cpu_quota_percent == 50);
}

TEST_CASE_METHOD(Mounts, "a Slurm job's cgroup need not be named by its id") {
  const std::string job = "system.slice/slurmstepd.scope/s8FYG2N0AB3C00";
  put(job + "/memory.max", "1000000");
  CHECK(resources::find_allowance("0::/" + job + "/step_0\n", root, {}).limits.memory_limit ==
        MemoryLimit::Slurm);
}

TEST_CASE_METHOD(Mounts, "without cgroups, Slurm's variables tell the limit") {
  const std::vector<std::string> environment{"SLURM_MEM_PER_CPU=10", "SLURM_CPUS_ON_NODE=4",
                                             "HOME=/x", "MKL_NUM_THREADS=2"};
  const auto limits = resources::find_allowance("", root, environment).limits;
  CHECK(limits.memory_bytes == 40 << 20);
  CHECK(limits.thread_variables == std::vector<std::string>{"MKL_NUM_THREADS=2"});
}
