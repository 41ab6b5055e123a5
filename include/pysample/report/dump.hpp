// Stacks at one instant, as text and as JSON.
#pragma once

#include <functional>
#include <map>

#include "pysample/analysis/waits.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

using Variables = std::vector<std::pair<std::string, std::string>>;
// Gives the variables of a thread's frame at this index, or null.
using FindVariables = std::function<const Variables*(const analysis::ThreadSnapshot&, std::size_t)>;
// The same for a stack that is already chosen.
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
  std::vector<analysis::Group> groups;
  analysis::Waits waits;
  FindVariables variables;
  std::map<std::uint32_t, std::vector<SuspendedStack>> suspended;  // By pid.
  std::optional<DumpSignal> signal;
  std::vector<std::string> warnings;  // What is missing, and why. The text does not include them.

  [[nodiscard]] std::span<const SuspendedStack> suspended_in(const analysis::Group& group) const {
    const auto found = suspended.find(group.first->process.pid);
    return found != suspended.end() ? found->second : std::span<const SuspendedStack>();
  }
};

void write_dump(const Dump& dump, TextPage& page);
std::string dump_json(const Dump& dump);

}  // namespace pysample::reporting
