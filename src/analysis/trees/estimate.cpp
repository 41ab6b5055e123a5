// A call graph has exponentially many paths, so the tree is grown heaviest path first within a
// budget. Functions that the budget left out then get one place each, and every function's own
// time is shared among its places.
#include <algorithm>
#include <cmath>
#include <queue>

#include "pysample/analysis/call_graph.hpp"

namespace pysample::analysis {
namespace {

using profile::StackId;

// The budget: at most this many calls are followed while the tree grows.
constexpr std::size_t kMaxSteps = 100'000;
constexpr std::uint32_t kMaxDepth = 256;  // Bounds the search for cycles in each step.
// A path with less of the total time than this would be far narrower than a pixel.
constexpr double kSmallestShare = 1e-5;
constexpr std::size_t kTop = 0;  // The place above all roots.

double usable(double seconds) { return std::isfinite(seconds) && seconds > 0 ? seconds : 0; }

double ratio(double part, double whole) { return whole > 0 ? std::min(1.0, part / whole) : 1; }

profile::Frame frame_of(const FunctionKey& key) {
  if (key.file == kNoFile || key.file.empty()) {
    return key.name.starts_with('[') ? marker(key.name)
                                     : profile::Frame{profile::FrameKind::Builtin, key.name};
  }
  return {profile::FrameKind::Python, key.name, key.file, "", key.line, key.line};
}

class Estimator {
 public:
  explicit Estimator(const CallGraph& graph)
      : functions_(graph.functions()),
        calls_(functions_.size() + 1),
        first_place_(functions_.size(), kTop) {
    places_.push_back({static_cast<FunctionId>(functions_.size())});
    for (FunctionId id = 0; id < functions_.size(); ++id) add_calls_to(id);
    for (auto& calls : calls_) std::ranges::stable_sort(calls, std::greater(), &Call::cumulative);
  }

  CallTree run() {
    grow();
    place_the_rest();
    return build();
  }

 private:
  struct Call {
    FunctionId callee;
    double cumulative;
    double self;
  };
  struct Place {
    FunctionId function;
    std::size_t parent = kTop;
    std::uint32_t depth = 0;
    double share = 1;  // This place's share of the function's cumulative time.
    double self = 0;   // The function's own time is divided among its places by this weight.
  };
  struct Candidate {
    double seconds;
    std::size_t parent;
    std::size_t call;
    auto operator<=>(const Candidate&) const = default;
  };

  void add_calls_to(FunctionId id) {
    const Cost& cost = functions_[id].cost;
    total_ += usable(cost.self);
    std::uint64_t explained = 0;
    for (const auto& [caller, edge] : functions_[id].callers) {
      explained += edge.calls;
      if (caller != id) calls_[caller].push_back({id, usable(edge.cumulative), usable(edge.self)});
    }
    // A function is a root if it has more calls than its callers account for. Having callers does
    // not rule that out: `exec` runs the script, and is also called by each import.
    if (explained < cost.calls || functions_[id].callers.empty()) {
      const double share = ratio(static_cast<double>(cost.calls - explained),
                                 static_cast<double>(cost.primitive_calls));
      calls_.back().push_back({id, usable(cost.cumulative) * share, usable(cost.self) * share});
    }
  }

  [[nodiscard]] bool is_on_path(FunctionId function, std::size_t place) const {
    while (place != kTop && places_[place].function != function) place = places_[place].parent;
    return place != kTop;
  }

  std::size_t add_place(std::size_t parent, const Call& call) {
    const Place above = places_[parent];
    const double whole = usable(functions_[call.callee].cost.cumulative);
    places_.push_back({call.callee, parent, above.depth + 1,
                       ratio(call.cumulative * above.share, whole), call.self * above.share});
    if (first_place_[call.callee] == kTop) first_place_[call.callee] = places_.size() - 1;
    return places_.size() - 1;
  }

  void grow() {
    std::priority_queue<Candidate> queue;
    // Calls are sorted, so each place needs only its next one in the queue.
    const auto offer = [&](std::size_t parent, std::size_t call) {
      const Place& place = places_[parent];
      if (call >= calls_[place.function].size() || place.depth >= kMaxDepth) return;
      const double seconds = calls_[place.function][call].cumulative * place.share;
      if (seconds >= total_ * kSmallestShare) queue.push({seconds, parent, call});
    };
    offer(kTop, 0);
    for (std::size_t step = 0; step < kMaxSteps && !queue.empty(); ++step) {
      const Candidate next = queue.top();
      queue.pop();
      offer(next.parent, next.call + 1);
      const Call& call = calls_[places_[next.parent].function][next.call];
      if (!is_on_path(call.callee, next.parent)) offer(add_place(next.parent, call), 0);
    }
  }

  void place_the_rest() {
    std::size_t next = kTop;
    const auto place_callees = [&] {
      for (; next < places_.size(); ++next) {
        const FunctionId function = places_[next].function;
        if (next != kTop && first_place_[function] != next) continue;
        for (const Call& call : calls_[function]) {
          if (first_place_[call.callee] == kTop) add_place(next, call);
        }
      }
    };
    place_callees();
    // What remains are cycles that no root leads to.
    for (FunctionId id = 0; id < functions_.size(); ++id) {
      if (first_place_[id] != kTop) continue;
      add_place(kTop, {id, 0, 0});
      place_callees();
    }
  }

  [[nodiscard]] CallTree build() const {
    CallTree tree;
    tree.estimated = true;
    std::vector<profile::FrameId> frames;
    frames.reserve(functions_.size());
    for (const Function& function : functions_) {
      frames.push_back(tree.table().intern(frame_of(function.key)));
    }
    std::vector<double> sums(functions_.size() + 1);
    for (const Place& place : places_) sums[place.function] += place.self;
    std::vector<StackId> nodes{profile::kEmptyStack};
    for (std::size_t index = 1; index < places_.size(); ++index) {
      const Place& place = places_[index];
      nodes.push_back(tree.table().push(nodes[place.parent], frames[place.function]));
      const double sum = sums[place.function];
      if (sum == 0 && first_place_[place.function] != index) continue;
      const double self = usable(functions_[place.function].cost.self);
      tree.add(nodes.back(), Weight{self * ratio(place.self, sum)});
    }
    return tree;
  }

  const std::vector<Function>& functions_;
  // Indexed by caller. The extra last entry lists the roots.
  std::vector<std::vector<Call>> calls_;
  std::vector<std::size_t> first_place_;
  std::vector<Place> places_;
  double total_ = 0;
};

}  // namespace

CallTree estimate_tree(const CallGraph& graph) { return Estimator(graph).run(); }

}  // namespace pysample::analysis
