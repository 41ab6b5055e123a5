// What a process may use, by its host, its cgroups and its Slurm job.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <span>

#include "pysample/profile/usage.hpp"

namespace pysample::resources {

struct Allowance {
  profile::Limits limits;                 // Without the cores, which each thread has for itself.
  std::filesystem::path throttling_file;  // The cpu.stat of the cgroup with the quota, if any.
};

Allowance allowance_of(pid_t pid, std::span<const std::string> environment);
// `cgroups` is the text of /proc/PID/cgroup, and `mounts` the folder that they are mounted in.
Allowance find_allowance(std::string_view cgroups, const std::filesystem::path& mounts,
                         std::span<const std::string> environment);

// The cores that any of the threads may run on.
std::vector<std::uint32_t> cores_of(std::span<const pid_t> tids);

}  // namespace pysample::resources
