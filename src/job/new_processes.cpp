#include "new_processes.hpp"

#include <utility>

#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

// Beyond this many new ids, listing /proc is quicker than trying each.
constexpr pid_t kMostIdsToTry = 1000;

}  // namespace

std::vector<pid_t> NewProcesses::take() {
  const pid_t last = os::newest_id();
  if (last == 0) return {};
  const pid_t before = std::exchange(newest_, last);
  const bool has_wrapped = last < before;
  std::vector<pid_t> pids;
  if (has_wrapped || last - before > kMostIdsToTry) {
    for (const pid_t pid : os::process_ids()) {
      if (has_wrapped ? pid > before || pid <= last : pid > before && pid <= last)
        pids.push_back(pid);
    }
    return pids;
  }
  for (pid_t pid = before + 1; pid <= last; ++pid) pids.push_back(pid);
  return pids;
}

}  // namespace pysample::job
