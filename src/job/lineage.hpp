// What its parent, process group and session say about where a process comes from.
#pragma once

#include <sys/types.h>

#include "pysample/os/procfs.hpp"

namespace pysample::job {

struct Lineage {
  pid_t pid = 0;
  os::Stat own;
  pid_t parent_session = 0;
  bool has_init_as_parent = false;  // Process 1, or a service manager that adopts orphans for it.

  // A process begins in its parent's session, and can leave that only for a session that it leads.
  [[nodiscard]] bool is_orphan() const {
    return own.session != pid && own.session != parent_session;
  }

  // Process 1 also starts processes itself: services, or in a container a shell's commands. An
  // interactive shell gives each of those a group of its own, unlike an orphan of `job_group`.
  [[nodiscard]] bool may_be_orphan(pid_t job_group) const {
    return is_orphan() || (has_init_as_parent && (own.session == pid || own.group == job_group));
  }
};

}  // namespace pysample::job
