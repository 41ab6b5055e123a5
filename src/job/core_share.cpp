#include "core_share.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "pysample/capture/environment.hpp"
#include "pysample/job/placement.hpp"
#include "pysample/resources/limits.hpp"

namespace pysample::job {
namespace {

// The cores that a process may run on, and how many of them its cgroup lets it keep busy.
struct UsableCores {
  explicit UsableCores(pid_t pid)
      : cores(resources::cores_of(std::array{pid})), count(static_cast<double>(cores.size())) {
    if (const auto quota = resources::allowance_of(pid, {}).limits.cpu_quota_percent; quota != 0)
      count = std::min(count, quota / 100.0);
  }

  std::vector<std::uint32_t> cores;
  double count;
};

}  // namespace

double share_of_cores(pid_t attached) {
  const UsableCores own(attached != 0 ? attached : ::getpid());
  if (own.cores.empty()) return 1;
  // The other ranks of a process that was attached to need not have a pysample.
  const auto ranks = attached == 0 ? ranks_on_host(capture::environment_of(::getpid())) : 1;
  if (ranks <= 1) return own.count;
  // A rank that is bound cannot see how many ranks have its core, but its launcher has the cores of
  // them all. A launcher that is bound elsewhere tells nothing.
  const UsableCores all(launcher_of(::getpid()));
  if (!std::ranges::includes(all.cores, own.cores)) return own.count;
  return std::min(own.count, all.count / ranks);
}

}  // namespace pysample::job
