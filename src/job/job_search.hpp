#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace pysample::job {

// Finds this user's processes that belong to one job of a scheduler.
class JobSearch {
 public:
  explicit JobSearch(std::string id) : id_(std::move(id)) {}

  // Those that no earlier call has seen, and that descend from no other process of the job.
  std::vector<pid_t> new_roots();

 private:
  [[nodiscard]] bool is_member(pid_t pid, pid_t parent) const;

  std::string id_;
  std::set<pid_t> members_;
};

}  // namespace pysample::job
