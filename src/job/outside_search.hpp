#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lineage.hpp"
#include "new_processes.hpp"
#include "recordings.hpp"

namespace pysample::job {

// Finds the job's processes that are outside its process tree: orphans, whose parent ended before
// it was seen, and the workers that a launcher starts for MPI_Comm_spawn.
//
// pysample could adopt a launched program's orphans instead, as a subreaper. But an orphan that
// waits for getppid() to return 1 would then wait for ever.
class OutsideSearch {
 public:
  using Recording = Recordings::Recording;
  // The recording that a followed process's children inherit, which may be null. Empty if the
  // process is not followed.
  using Lookup = std::function<std::optional<Recording*>(pid_t)>;

  struct Found {
    pid_t pid = 0;
    Recording* inherited = nullptr;
    bool is_spawned = false;
    std::optional<LeftOut::Reason> left_out;  // If set, the process is not to be followed.
  };

  OutsideSearch(pid_t root, bool is_launched, Lookup followed);

  // From now on, forks of this process are recognised, also after it has ended.
  void note_sampled(const capture::Target& target, Recording* recording);
  // Looks at the processes that are new since the last call, and again at recent ones.
  std::vector<Found> search();
  // Whether the next search has something to look at even if there is no new process.
  [[nodiscard]] bool has_candidates() const { return !candidates_.empty(); }

 private:
  using Token = capture::Target::ExecToken;

  struct Candidate {
    int looks = 0;
    bool is_promising = false;  // It will count if it becomes Python, or if no other rank takes it.
    bool is_older = false;      // It was there before pysample attached.
    bool is_taken_elsewhere =
        false;  // It is a spawned worker that another rank's pysample records.
  };

  bool is_of_other_pysample(pid_t pid);
  std::optional<Found> examine(pid_t pid, Candidate& candidate);
  [[nodiscard]] std::optional<Recording*> origin_of_fork(pid_t pid) const;
  [[nodiscard]] std::optional<Recording*> origin_of_orphan(const Lineage& lineage) const;
  [[nodiscard]] bool resembles_root(const Lineage& lineage) const;
  bool takes_spawned_workers(Candidate& candidate);

  const pid_t root_;
  const Lookup followed_;
  const os::Stat root_stat_;
  const std::string root_directory_;
  const std::vector<std::string> root_command_;
  const std::optional<profile::Placement> root_placement_;
  NewProcesses new_processes_;
  bool must_list_older_;
  std::map<pid_t, Candidate> candidates_;
  std::set<pid_t> other_groups_;  // The process groups that another pysample leads.
  std::map<os::Address, std::map<Token::Bytes, Recording*>> recording_by_token_;
  std::optional<os::FileDescriptor> spawn_lock_;
};

// Judges by the names of the process's files, so it needs no permission to read its memory.
bool looks_like_python(pid_t pid);

}  // namespace pysample::job
