#include "job_search.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "pysample/capture/environment.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::job {

// A process may have been given a clean environment, or have come through ssh. Slurm then still
// knows it by its control group or as a child of the step's daemon.
bool JobSearch::is_member(pid_t pid, pid_t parent) const {
  const std::vector<std::string> parents_command = os::command_line(parent);
  if (!parents_command.empty() && parents_command[0].starts_with("slurmstepd: ["))
    return parents_command[0].starts_with("slurmstepd: [" + id_ + ".");
  if (os::read_proc(pid, "cgroup").value_or("").find("/job_" + id_ + "/") != std::string::npos)
    return true;
  return std::ranges::any_of(capture::environment_of(pid), [this](const std::string& entry) {
    const std::string name = entry.substr(0, entry.find('='));
    const bool names_job = name == "SLURM_JOB_ID" || name == "PBS_JOBID" || name == "LSB_JOBID" ||
                           name == "FLUX_JOB_ID" || name == "JOB_ID";
    // PBS adds the name of its server to the number.
    return names_job && (entry == name + "=" + id_ || entry.starts_with(name + "=" + id_ + "."));
  });
}

std::vector<pid_t> JobSearch::new_roots() {
  std::map<pid_t, pid_t> parents;
  std::set<pid_t> members;
  const std::string user = std::to_string(::getuid()) + "\t";
  for (const pid_t pid : os::process_ids()) {
    if (members_.contains(pid)) {
      members.insert(pid);
    } else if (os::status_field(pid, "Uid").value_or("").starts_with(user)) {
      const auto stat = os::process_stat(pid);
      if (!stat || !is_member(pid, stat->parent)) continue;
      members.insert(pid);
      parents[pid] = stat->parent;
    }
  }
  members_ = std::move(members);
  std::vector<pid_t> roots;
  for (const auto& [pid, parent] : parents) {
    if (!members_.contains(parent)) roots.push_back(pid);
  }
  return roots;
}

}  // namespace pysample::job
