#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::kEmptyStack;
using profile::StackId;
using SelfWeight = std::function<Weight(StackId)>;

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
  cost.unknown += self.unknown;
  if (!is_outermost) return;
  cost += Cost{total.samples, total.samples, 0, total.seconds};
  cost.critical += total.critical;
}

// Whether the time of `frame` goes to the frame of kind `above` that its stack has ended at so far.
bool is_past_end(FrameKind above, const Frame& frame) {
  return above == FrameKind::Mpi ||
         (above == FrameKind::Builtin &&
          (frame.is_in_c_library() || (frame.kind == FrameKind::Native && frame.is_note())));
}

// Sums the stacks up in one walk, without a copy of them: there may be millions.
class GraphBuilder {
 public:
  GraphBuilder(const profile::Stacks& stacks, const SelfWeight& self, bool with_tasks)
      : stacks_(stacks), self_(self), with_tasks_(with_tasks) {}

  CallGraph build() {
    mark_nodes();
    walk(
        Children(stacks_), [&](StackId node) { return marks_[node].has_time && enter(node); },
        [this](StackId node) { leave(node); });
    add_edges();
    return std::move(graph_);
  }

 private:
  static constexpr FunctionId kNoCaller = UINT32_MAX;
  // A function on the present stack.
  struct Call {
    StackId node = kEmptyStack;
    FunctionId function = kNoCaller;
    std::uint32_t edge = 0;
    std::uint32_t end = 0;  // The index of the call that gets this one's own time.
    Weight self, inner;
  };
  struct Edge {
    FunctionId caller = kNoCaller, callee = 0;
    std::uint32_t open = 0;  // How often it is on the present stack: recursion counts once.
    Cost cost;
  };

  struct Marks {
    FrameKind kind = FrameKind::Marker;      // Of the innermost frame that is not hidden.
    FrameKind end_kind = FrameKind::Marker;  // Of the frame that gets the node's own time.
    bool is_hidden : 1 = false;
    bool is_past_end : 1 = false;
    bool has_time : 1 = false;
    bool leads_to_end : 1 = false;  // It gets own time, or calls a frame that does.
  };

  void mark_nodes() {
    for (StackId node = 1; node < marks_.size(); ++node) {
      const Frame& frame = stacks_.frames[stacks_.nodes[node].frame];
      Marks& marks = marks_[node] = marks_[stacks_.nodes[node].parent];
      // cProfile sees a built-in only when Python code calls it: `sorted`, but not its list.sort.
      marks.is_hidden = (frame.kind == FrameKind::Builtin && marks.kind == frame.kind) ||
                        (frame.kind == FrameKind::Task && !with_tasks_);
      if (marks.is_hidden) continue;
      marks.kind = frame.kind;
      marks.is_past_end = is_past_end(marks.end_kind, frame);
      if (!marks.is_past_end) marks.end_kind = frame.kind;
    }
    for (auto node = static_cast<StackId>(marks_.size() - 1); node > 0; --node) {
      Marks& marks = marks_[node];
      Marks& parent = marks_[stacks_.nodes[node].parent];
      if (!marks.has_time && self_(node).empty()) continue;
      marks.has_time = parent.has_time = true;
      if (marks.leads_to_end || (!marks.is_hidden && !marks.is_past_end))
        marks.leads_to_end = parent.leads_to_end = true;
    }
  }

  bool enter(StackId node) {
    if (const Marks marks = marks_[node]; marks.leads_to_end && !marks.is_hidden) {
      const profile::FrameId frame_id = stacks_.nodes[node].frame;
      const Call& caller = path_.back();
      std::optional<FunctionId>& id = ids_[frame_id];
      if (!id) id = graph_.intern(keys_.of(stacks_.frames[frame_id]));
      const auto [entry, is_new] =
          edge_ids_.try_emplace(pair_key(caller.function, *id), edges_.size());
      if (is_new) edges_.push_back({caller.function, *id});
      ++open_functions_[*id];
      ++edges_[entry->second].open;
      const auto index = static_cast<std::uint32_t>(path_.size());
      path_.push_back({node, *id, entry->second, marks.is_past_end ? caller.end : index});
    }
    path_[path_.back().end].self += self_(node);
    return true;
  }

  void leave(StackId node) {
    if (path_.back().node != node) return;
    const Call call = path_.back();
    path_.pop_back();
    Weight total = call.self;
    total += call.inner;
    path_.back().inner += total;
    charge(graph_[call.function].cost, call.self, total, --open_functions_[call.function] == 0);
    Edge& edge = edges_[call.edge];
    charge(edge.cost, call.self, total, --edge.open == 0);
  }

  void add_edges() {
    std::map<FunctionId, Cost> roots;
    for (const Edge& edge : edges_) {
      (edge.caller == kNoCaller ? roots[edge.callee] : graph_[edge.callee].callers[edge.caller]) =
          edge.cost;
    }
    // snakeviz draws only one root, and nothing if the graph has only one function. tuna needs a
    // root that has no caller. A root named [all] is added unless the graph already suits both.
    if (roots.empty() || (roots.size() == 1 && graph_.functions().size() > 1 &&
                          graph_[roots.begin()->first].callers.empty())) {
      return;
    }
    const FunctionId root = graph_.intern({kNoFile, 0, "[all]"});
    charge(graph_[root].cost, {}, path_.front().inner, true);
    for (const auto& [id, cost] : roots) graph_[id].callers[root] = cost;
  }

  const profile::Stacks& stacks_;
  const SelfWeight& self_;
  const bool with_tasks_;
  const Keys keys_{stacks_.frames};
  std::vector<Marks> marks_ = std::vector<Marks>(stacks_.nodes.size());
  CallGraph graph_;
  std::vector<Call> path_{Call{}};
  std::vector<std::optional<FunctionId>> ids_ = decltype(ids_)(stacks_.frames.size());
  std::vector<std::uint32_t> open_functions_ = std::vector<std::uint32_t>(ids_.size());
  std::unordered_map<std::uint64_t, std::uint32_t> edge_ids_;
  std::vector<Edge> edges_;
};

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
    if (is_past_end(tree.frame(above).kind, tree.frame(node))) ends[node] = above;
  }
  return ends;
}

CallGraph build_call_graph(const CallTree& sampled) {
  return GraphBuilder(
             sampled.stacks(), [&](StackId node) { return sampled.self(node); }, true)
      .build();
}

CallGraph build_call_graph(const profile::StackTotals& totals) {
  // The default view leaves out the idle threads that have neither Python nor MPI frames.
  const profile::Stacks& stacks = totals.stacks;
  std::vector<bool> has_python(stacks.nodes.size());
  for (StackId node = 1; node < has_python.size(); ++node) {
    const FrameKind kind = stacks.frames[stacks.nodes[node].frame].kind;
    has_python[node] = has_python[stacks.nodes[node].parent] || kind == FrameKind::Python ||
                       kind == FrameKind::Mpi;
  }
  const SelfWeight self = [&](StackId node) {
    const auto [runnable, idle] = totals.of(node);
    return has_python[node] ? Weight{profile::in_seconds(runnable.time + idle.time),
                                     runnable.samples + idle.samples}
                            : Weight{profile::in_seconds(runnable.time), runnable.samples};
  };
  return GraphBuilder(stacks, self, false).build();
}

}  // namespace pysample::analysis
