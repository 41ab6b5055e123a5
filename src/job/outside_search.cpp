#include "outside_search.hpp"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "pysample/job/placement.hpp"
#include "pysample/os/host_lock.hpp"
#include "pysample/os/memory_map.hpp"

namespace pysample::job {
namespace {

// A new process is looked at again, since it may be about to lose its parent or to call exec.
constexpr int kLooksAtAnyProcess = 2;
constexpr int kLooksAtPromisingProcess = 20;
// Rank 0 gets this many looks to take the spawned workers, since it prints the names of the files.
constexpr int kHeadStartOfRankZero = 3;

bool can_read_memory(pid_t pid) {
  return os::ProcessMemory(pid).read<char>(os::exec_token_address(pid)).has_value();
}

Lineage lineage_of(pid_t pid, const os::Stat& stat) {
  return {pid, stat, ::getsid(stat.parent),
          stat.parent == 1 || os::process_name(stat.parent) == "systemd"};
}

}  // namespace

bool looks_like_python(pid_t pid) {
  return std::filesystem::path(os::executable_path(pid))
             .filename()
             .native()
             .starts_with("python") ||
         os::read_proc(pid, "maps").value_or("").find("/libpython") != std::string::npos;
}

OutsideSearch::OutsideSearch(pid_t root, bool is_launched, Lookup followed)
    : root_(root),
      followed_(std::move(followed)),
      root_stat_(os::process_stat(root).value_or(os::Stat{})),
      root_directory_(os::working_directory(is_launched ? ::getpid() : root)),
      root_command_(os::command_line(root)),
      root_placement_(placement_of(is_launched ? ::getpid() : root)),
      new_processes_(is_launched ? root : os::newest_id()),
      must_list_older_(!is_launched) {}

void OutsideSearch::note_sampled(const capture::Target& target, Recording* recording) {
  // If the root is a fork itself, processes that do not descend from it have its token too.
  const bool is_shared = target.pid == root_ && root_stat_.is_fork;
  recording_by_token_[target.token.address].try_emplace(target.token.bytes,
                                                        is_shared ? nullptr : recording);
}

std::vector<OutsideSearch::Found> OutsideSearch::search() {
  for (const pid_t pid : new_processes_.take()) {
    other_groups_.erase(pid);
    // A thread's id has no CPU clock.
    if (!is_of_other_pysample(pid) && os::cpu_time(pid)) candidates_[pid] = {};
  }
  if (std::exchange(must_list_older_, false)) {
    for (const pid_t pid : os::process_ids())
      candidates_.try_emplace(pid, Candidate{.is_older = true});
  }
  std::erase_if(candidates_,
                [this](const auto& entry) { return is_of_other_pysample(entry.first); });
  std::vector<Found> found;
  for (auto entry = candidates_.begin(); entry != candidates_.end();) {
    auto& [pid, candidate] = *entry;
    ++candidate.looks;
    candidate.is_promising = false;
    const auto result = examine(pid, candidate);
    if (result) found.push_back(*result);
    const int most_looks = candidate.is_promising ? kLooksAtPromisingProcess : kLooksAtAnyProcess;
    const bool is_settled = result || candidate.is_older || candidate.is_taken_elsewhere ||
                            candidate.looks >= most_looks;
    entry = is_settled ? candidates_.erase(entry) : std::next(entry);
  }
  return found;
}

// Launchers give each rank a process group. A host may have hundreds of ranks, so each pysample
// must be able to pass over the processes of the others with one system call.
bool OutsideSearch::is_of_other_pysample(pid_t pid) {
  const pid_t group = ::getpgid(pid);
  if (other_groups_.contains(group)) return true;
  if (!root_placement_ || group <= 0 || group == root_stat_.group || followed_(group) ||
      os::process_name(group) != "pysample")
    return false;
  other_groups_.insert(group);
  return true;
}

std::optional<OutsideSearch::Found> OutsideSearch::examine(pid_t pid, Candidate& candidate) {
  // The signal 0 sends nothing. It only fails for a process that is gone, or is another user's.
  if (followed_(pid) || ::kill(pid, 0) != 0) return std::nullopt;
  const auto stat = os::process_stat(pid);
  if (!stat || stat->is_exiting || stat->start_ticks < root_stat_.start_ticks) return std::nullopt;
  if (const auto origin = stat->is_fork ? origin_of_fork(pid) : std::nullopt)
    return Found{pid, *origin};

  const Lineage lineage = lineage_of(pid, *stat);
  if (const auto origin = origin_of_orphan(lineage)) {
    if (can_read_memory(pid)) return Found{pid, *origin};
    candidate.is_promising = true;
    if (looks_like_python(pid)) return Found{.pid = pid, .left_out = LeftOut::Reason::Unreadable};
  } else if (candidate.is_older) {
    return std::nullopt;
  } else if (lineage.may_be_orphan(root_stat_.group) && resembles_root(lineage)) {
    candidate.is_promising = true;
    if (looks_like_python(pid)) return Found{.pid = pid, .left_out = LeftOut::Reason::Unproven};
  } else if (root_placement_ && os::process_name(pid) != "pysample" &&
             is_spawned_beside(pid, root_)) {
    candidate.is_promising = true;
    if (!takes_spawned_workers(candidate)) return std::nullopt;
    if (can_read_memory(pid)) return Found{.pid = pid, .is_spawned = true};
    return Found{.pid = pid, .left_out = LeftOut::Reason::UnreadableWorker};
  }
  return std::nullopt;
}

// A fork keeps the random bytes that the kernel gave to the program at exec.
std::optional<OutsideSearch::Recording*> OutsideSearch::origin_of_fork(pid_t pid) const {
  // Their address is random too, so the memory of an unrelated process is hardly ever read.
  const auto tokens = recording_by_token_.find(os::exec_token_address(pid));
  if (tokens == recording_by_token_.end()) return std::nullopt;
  const auto bytes = os::ProcessMemory(pid).read<Token::Bytes>(tokens->first);
  const auto entry = bytes ? tokens->second.find(*bytes) : tokens->second.end();
  if (entry == tokens->second.end() || entry->second == nullptr) return std::nullopt;
  return entry->second;
}

// An orphan stays in the process group and the session of the process that started it.
std::optional<OutsideSearch::Recording*> OutsideSearch::origin_of_orphan(
    const Lineage& lineage) const {
  // As the first process of a container, pysample is given every orphan.
  if (lineage.own.parent == 1 && ::getpid() == 1) return followed_(1);
  if (!lineage.is_orphan()) return std::nullopt;
  const auto origin = followed_(lineage.own.group);
  return origin ? origin : followed_(lineage.own.session);
}

bool OutsideSearch::resembles_root(const Lineage& lineage) const {
  const pid_t pid = lineage.pid;
  const bool has_common_trait =
      lineage.own.group == root_stat_.group ||
      (!root_directory_.empty() && os::working_directory(pid) == root_directory_) ||
      (!root_command_.empty() && os::command_line(pid) == root_command_);
  if (!has_common_trait || !root_placement_) return has_common_trait;
  const auto placement = placement_of(pid);
  return !placement || placement->rank == root_placement_->rank;
}

// Each rank on the host has a pysample that sees the workers, and only one may record them.
bool OutsideSearch::takes_spawned_workers(Candidate& candidate) {
  if (!spawn_lock_ && root_placement_ &&
      (root_placement_->rank == 0 || candidate.looks > kHeadStartOfRankZero)) {
    spawn_lock_ = os::lock_on_host(short_job_id(root_placement_->job) + ".spawned");
    // The lock is free again when its holder ends, and the worker must not be recorded twice.
    candidate.is_taken_elsewhere = !spawn_lock_;
  }
  return spawn_lock_.has_value();
}

}  // namespace pysample::job
