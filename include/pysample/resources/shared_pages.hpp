#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>

#include "pysample/profile/usage.hpp"

namespace pysample::resources {

// The kernel's division of a process's pages among all that have them, in KiB.
struct PageShares {
  std::uint64_t of_relatives = 0;  // What goes to forked relatives, of its private memory.
  std::uint64_t of_shared_memory = 0, of_files = 0;  // What stays with it.
  bool has_kinds = true;                             // Before Linux 5.3, `of_files` has both.
  std::uint64_t all_mapped = 0, all_private = 0;     // What it had at that moment.
  std::uint64_t mapped_meanwhile = 0;  // Or unmapped, while all the processes were measured.
};

// In the order of the pids. A process's entry is empty if it has ended, and before Linux 4.14.
std::vector<std::optional<PageShares>> measure_shares(const std::vector<pid_t>& pids);

// Keeps the shares of one recording's processes up to date. To tell a share, the kernel *walks* all
// of the process's pages. A change in one process changes the others' shares too, so all are walked
// together. That is done only if their counters show that it may matter, and ever more seldom while
// the walks show nothing new.
class SharedPages {
 public:
  using Clock = std::chrono::steady_clock;
  using Key = const void*;  // A pid stands for two processes around exec.
  using Measure = std::function<decltype(measure_shares)>;

  // Other ranks can change this one's shares without any sign in its counters.
  explicit SharedPages(bool is_rank, Measure measure = measure_shares)
      : is_rank_(is_rank), measure_(std::move(measure)) {}

  enum class Origin : std::uint8_t { Exec, NewFork, OldFork };
  void add(Key key, pid_t pid, const profile::Usage& usage, Origin origin, Clock::time_point now);
  void remove(Key key);
  // Notes a process's counters. Returns whether all processes now have new shares.
  bool update(Key key, const profile::Usage& usage, Clock::time_point now);
  void copy_shares(Key key, profile::Usage& usage) const;
  // Whether `update` should be called again even if no process runs.
  [[nodiscard]] bool awaits_walk() const;

 private:
  struct Process {
    pid_t pid;
    profile::Usage usage;
    profile::Usage at_walk;
    PageShares shares;
    Clock::time_point earliest_walk;
    bool is_usage_older = false;  // Than the walk.
  };
  // Sums over the processes, in KiB. The changes are since the last walk.
  struct Sums {
    double resident = 0, shares = 0, mapped_change = 0, private_change = 0;
  };

  [[nodiscard]] Sums sums() const;
  [[nodiscard]] bool may_have_changed(const Sums& now) const;
  void walk(const std::function<bool(const Process&)>& is_wanted);

  const bool is_rank_;
  const Measure measure_;
  std::map<Key, Process> processes_;
  double departed_kib_ = 0;
  int quiet_walks_ = 0;
  Clock::time_point last_walk_;
  std::chrono::nanoseconds cost_of_walk_{};
};

}  // namespace pysample::resources
