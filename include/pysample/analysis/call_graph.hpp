// Functions and who called them: all that a pstats file holds.
#pragma once

#include <compare>
#include <map>
#include <string>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/profile/stack_totals.hpp"

namespace pysample::analysis {

// The "file" of whatever has no source, as in cProfile.
inline constexpr const char* kNoFile = "~";

struct FunctionKey {
  std::string file;
  std::uint32_t line = 0;
  std::string name;

  auto operator<=>(const FunctionKey&) const = default;
};

struct Cost {
  std::uint64_t primitive_calls = 0;  // The calls that are not recursive.
  std::uint64_t calls = 0;
  double self = 0;  // Seconds.
  double cumulative = 0;
  double waiting = 0, unknown = 0;  // Two parts of `self`.
  double critical = 0;              // The part of `cumulative` that is on the critical path.

  Cost& operator+=(const Cost& other);
  bool operator==(const Cost&) const = default;
};

using FunctionId = std::uint32_t;

struct Function {
  FunctionKey key;
  Cost cost;
  std::map<FunctionId, Cost> callers;
};

// Every caller is also a function of the graph, which snakeviz and gprof2dot rely on.
class CallGraph {
 public:
  FunctionId intern(const FunctionKey& key);
  Function& operator[](FunctionId id) { return functions_[id]; }
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }

  // If `builtins` is false, built-in functions are left out, and their callers get their own time.
  void add(const CallGraph& other, bool builtins = true);

 private:
  std::vector<Function> functions_;
  std::map<FunctionKey, FunctionId> ids_;
};

// The function of each frame, as pstats names it.
std::vector<FunctionKey> function_keys(const std::vector<profile::Frame>& frames);

// For each node, the node that its own time is charged to: a stack ends at its outermost MPI call,
// and at a built-in function that only calls the C library.
std::vector<profile::StackId> stack_ends(const CallTree& tree);

// Sums a sampled tree up as cProfile would. Sample counts take the place of call counts, and stacks
// end where `stack_ends` says.
CallGraph build_call_graph(const CallTree& sampled);
// The same for a recording in the default view.
CallGraph build_call_graph(const profile::StackTotals& totals);

// Guesses stacks from caller edges, in bounded time and space. Each function's own time is exact;
// how it divides among the paths to that function is not.
CallTree estimate_tree(const CallGraph& graph);

}  // namespace pysample::analysis
