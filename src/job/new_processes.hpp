#pragma once

#include <sys/types.h>

#include <vector>

namespace pysample::job {

// Lists the processes that have been started on this host. Linux hands out ids in order, so one
// small read tells whether there are any.
class NewProcesses {
 public:
  // Begins with those that were started after `pid`.
  explicit NewProcesses(pid_t pid) : newest_(pid) {}

  // The ids since the last call. Some may be of threads, or of processes that have gone.
  std::vector<pid_t> take();

 private:
  pid_t newest_;
};

}  // namespace pysample::job
