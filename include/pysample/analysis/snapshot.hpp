// Where processes are at one instant.
#pragma once

#include <set>

#include "pysample/analysis/activity.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

using Variables = std::vector<std::pair<std::string, std::string>>;  // Names and values.

struct ThreadSnapshot {
  profile::Thread thread;
  profile::Sample sample;
  std::vector<profile::Frame> frames;  // Outermost first.
  Site site;
  profile::MpiCall mpi;
  std::map<std::size_t, Variables> variables;  // By the index of a frame. Only `dump` reads them.

  [[nodiscard]] const Variables* variables_at(std::size_t index) const {
    const auto found = variables.find(index);
    return found != variables.end() ? &found->second : nullptr;
  }
};

struct ProcessSnapshot {
  std::optional<std::uint32_t> rank;
  profile::Process process;
  std::vector<ThreadSnapshot> threads;  // Never empty. The main one is first.
  std::optional<std::uint32_t> world_size;
  std::shared_ptr<const profile::MpiCounts> mpi_counts;  // Of its whole rank. Null without them.
  double seconds_in_place = 0;                           // For how long its rank has not moved.
  std::string host;
  std::string job;  // That of its launcher, if it has a rank.
  // Equal for processes whose threads have the same Python stacks and MPI calls.
  std::size_t likeness = 0;
};

// Keeps at most `max_threads` threads of each process, and the innermost `max_frames` frames of
// each thread.
std::vector<ProcessSnapshot> take_snapshots(const profile::RecordingReader& reader,
                                            Classifier& classifier,
                                            std::vector<profile::Sample> samples,
                                            double seconds_in_place, std::size_t max_threads,
                                            std::size_t max_frames);

// Processes with the same likeness.
struct Group {
  std::vector<std::uint32_t> ranks, pids;
  std::set<std::string> hosts;
  const ProcessSnapshot* first = nullptr;

  // Such as "ranks 0, 1, 3 in MPI_Barrier at x.py:22".
  [[nodiscard]] std::string headline() const;
};

// The largest first.
std::vector<Group> group_alike(std::vector<const ProcessSnapshot*> processes);
bool spans_hosts(std::span<const ProcessSnapshot* const> processes);

}  // namespace pysample::analysis
