#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::kEmptyStack;
using profile::StackId;

// cProfile sees a built-in only when Python code calls it: `sorted`, but not its call of list.sort.
CallTree without_nested_builtins(const CallTree& tree) {
  CallTree result;
  std::vector<profile::FrameId> frames;
  frames.reserve(tree.stacks().frames.size());
  for (const Frame& frame : tree.stacks().frames) frames.push_back(result.table().intern(frame));
  std::vector<StackId> copies(tree.size(), kEmptyStack);
  for (StackId node = 1; node < tree.size(); ++node) {
    const auto [parent, frame] = tree.stacks().nodes[node];
    const bool is_nested = parent != kEmptyStack && tree.frame(node).kind == FrameKind::Builtin &&
                           tree.frame(parent).kind == FrameKind::Builtin;
    copies[node] = is_nested ? copies[parent] : result.table().push(copies[parent], frames[frame]);
    result.add(copies[node], tree.self(node));
  }
  return result;
}

// Gives each function one key, however many of its lines were sampled.
class Keys {
 public:
  explicit Keys(const std::vector<Frame>& frames) {
    for (const Frame& frame : frames) {
      if (frame.kind == FrameKind::Python || frame.file.empty()) continue;
      const std::uint32_t line = frame.first_line != 0 ? frame.first_line : frame.line;
      auto& lines = first_lines_[{frame.file, frame.name}];
      const auto entry = lines.try_emplace(frame.library, line).first;
      entry->second = std::min(entry->second, line);
    }
  }

  [[nodiscard]] FunctionKey of(const Frame& frame) const {
    if (frame.kind == FrameKind::Python) return {frame.file, frame.first_line, frame.name};
    if (frame.kind == FrameKind::Task) return {kNoFile, 0, fmt::format("[task {}]", frame.name)};
    if (frame.kind == FrameKind::Builtin || frame.is_note()) return {kNoFile, 0, frame.name};
    if (frame.file.empty()) return {frame.library.empty() ? kNoFile : frame.library, 0, frame.name};
    const auto& lines = first_lines_.at({frame.file, frame.name});
    return {frame.file, lines.at(frame.library),
            lines.size() > 1 ? fmt::format("{} ({})", frame.name, frame.library) : frame.name};
  }

 private:
  // By file and name, then by library: one source file can be compiled into several.
  std::map<std::pair<std::string_view, std::string_view>, std::map<std::string_view, std::uint32_t>>
      first_lines_;
};

void charge(Cost& cost, const Weight& self, const Weight& total, bool is_outermost) {
  cost.self += self.seconds;
  cost.waiting += self.waiting;
  if (!is_outermost) return;
  cost += Cost{total.samples, total.samples, 0, total.seconds};
}

}  // namespace

std::vector<FunctionKey> function_keys(const std::vector<Frame>& frames) {
  const Keys keys(frames);
  std::vector<FunctionKey> all;
  all.reserve(frames.size());
  for (const Frame& frame : frames) all.push_back(keys.of(frame));
  return all;
}

std::vector<StackId> stack_ends(const CallTree& tree) {
  std::vector<StackId> ends(tree.size(), kEmptyStack);
  for (StackId node = 1; node < tree.size(); ++node) {
    ends[node] = node;
    const StackId above = ends[tree.stacks().nodes[node].parent];
    if (above == kEmptyStack) continue;
    const Frame& frame = tree.frame(node);
    const FrameKind kind = tree.frame(above).kind;
    const bool is_c_library_or_note =
        frame.is_in_c_library() || (frame.kind == FrameKind::Native && frame.is_note());
    if (kind == FrameKind::Mpi || (kind == FrameKind::Builtin && is_c_library_or_note))
      ends[node] = above;
  }
  return ends;
}

CallGraph build_call_graph(const CallTree& sampled) {
  const CallTree tree = without_nested_builtins(sampled);
  const auto& nodes = tree.stacks().nodes;
  const std::vector<StackId> ends = stack_ends(tree);
  std::vector<Weight> selves(tree.size());
  for (StackId node = 1; node < tree.size(); ++node) selves[ends[node]] += tree.self(node);
  std::vector<Weight> totals = selves;
  for (std::size_t node = tree.size() - 1; node > 0; --node) {
    totals[nodes[node].parent] += totals[node];
  }
  std::vector<std::vector<StackId>> children(tree.size());
  for (StackId node = 1; node < tree.size(); ++node) {
    if (!totals[node].empty()) children[nodes[node].parent].push_back(node);
  }

  CallGraph graph;
  const Keys keys(tree.stacks().frames);
  std::vector<std::optional<FunctionId>> ids(tree.stacks().frames.size());
  const auto function_at = [&](StackId node) {
    std::optional<FunctionId>& id = ids[nodes[node].frame];
    if (!id) id = graph.intern(keys.of(tree.frame(node)));
    return *id;
  };
  // How often each function and each edge is on the current stack: recursion counts once.
  std::vector<std::uint32_t> open_functions(ids.size());
  std::unordered_map<std::uint64_t, std::uint32_t> open_edges;
  const auto enter = [&](StackId node) {
    const FunctionId id = function_at(node);
    charge(graph[id].cost, selves[node], totals[node], open_functions[id]++ == 0);
    if (nodes[node].parent == kEmptyStack) return;
    const FunctionId caller = function_at(nodes[node].parent);
    charge(graph[id].callers[caller], selves[node], totals[node],
           open_edges[pair_key(caller, id)]++ == 0);
  };
  const auto leave = [&](StackId node) {
    const FunctionId id = function_at(node);
    --open_functions[id];
    if (nodes[node].parent != kEmptyStack)
      --open_edges[pair_key(function_at(nodes[node].parent), id)];
  };
  walk(children, enter, leave);

  // snakeviz draws only one root, and nothing if the graph has only one function. tuna needs a root
  // that has no caller. A root named [all] is added unless the graph already suits both.
  std::map<FunctionId, Cost> roots;
  for (const StackId node : children[kEmptyStack]) {
    charge(roots[function_at(node)], selves[node], totals[node], true);
  }
  if (roots.empty() || (roots.size() == 1 && graph.functions().size() > 1 &&
                        graph[roots.begin()->first].callers.empty())) {
    return graph;
  }
  const FunctionId root = graph.intern({kNoFile, 0, "[all]"});
  charge(graph[root].cost, {}, totals[kEmptyStack], true);
  for (const auto& [id, cost] : roots) graph[id].callers[root] = cost;
  return graph;
}

}  // namespace pysample::analysis
