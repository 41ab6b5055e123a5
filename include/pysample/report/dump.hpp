// Stacks at one instant, as text and as JSON.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "pysample/analysis/waits.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

using analysis::Variables;
// Gives the variables of a stack's frame at this index, or null.
using VariablesAt = std::function<const Variables*(std::size_t)>;

// The asyncio tasks, or the greenlets, that wait at one place.
struct SuspendedStack {
  bool is_greenlet = false;
  std::vector<std::string> names;      // One for each of them.
  std::vector<profile::Frame> frames;  // Outermost first.
  std::vector<Variables> variables;    // Of the first of them, innermost frame first.

  [[nodiscard]] const Variables* variables_at(std::size_t index) const {
    const std::size_t inner = frames.size() - 1 - index;
    return inner < variables.size() ? &variables[inner] : nullptr;
  }
};

// The signal that a core file records.
struct DumpSignal {
  int number = 0;
  std::string name;         // Such as SIGSEGV.
  std::string description;  // Such as "Segmentation fault".
  std::uint64_t tid = 0;
  std::optional<std::uint64_t> address;
};

struct Dump {
  // Of processes that are alike, only the one with the lowest rank needs to have frames.
  std::deque<analysis::ProcessSnapshot> processes;
  std::map<const analysis::ProcessSnapshot*, std::vector<SuspendedStack>> suspended;
  std::optional<DumpSignal> signal;
  std::vector<std::string> warnings;  // What is missing, and why. The text does not include them.
  // Whether all hosts of a job were asked. Only then is a rank missing if it is not there.
  bool is_whole_job = false;
  std::set<std::string> silent_hosts;
  std::size_t moved = 0;  // The processes that have left an MPI call while the hosts were asked.

  [[nodiscard]] std::span<const SuspendedStack> suspended_in(const analysis::Group& group) const {
    const auto found = suspended.find(group.first);
    return found != suspended.end() ? found->second : std::span<const SuspendedStack>();
  }
};

// The ranks of one launch, such as a step of a Slurm job, or the processes that have no rank.
struct DumpPart {
  std::string job;
  std::vector<analysis::Group> groups;
  analysis::Waits waits;
  profile::RankList missing;
  std::map<std::string, std::size_t> ranks_by_host;
};
// The part without ranks comes last.
std::vector<DumpPart> parts_of(const Dump& dump);

void write_dump(const Dump& dump, TextPage& page);
std::string dump_json(const Dump& dump);

}  // namespace pysample::reporting
