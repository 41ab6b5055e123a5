#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "pysample/profile/stack_table.hpp"

namespace pysample::analysis {

struct Weight {
  double seconds = 0;
  std::uint64_t samples = 0;  // 0 where the time is estimated.
  double waiting = 0;         // A part of `seconds`. Only a tree of hotspots tells it apart.
  double unknown = 0;         // Another such part, which may be work or waiting.
  double critical = 0;        // The time on the critical path.
  // With `waiting` and `unknown`, these add up to `seconds` in a tree of hotspots.
  double python = 0, native = 0, system = 0;

  Weight& operator+=(const Weight& other) {
    seconds += other.seconds;
    samples += other.samples;
    waiting += other.waiting;
    unknown += other.unknown;
    critical += other.critical;
    python += other.python;
    native += other.native;
    system += other.system;
    return *this;
  }
  [[nodiscard]] bool empty() const { return seconds == 0 && samples == 0 && critical == 0; }
};

// Widths, shares and order go by seconds, so a sample of unknown length is given this many. It is
// shown as a time only where a format cannot do without one.
inline constexpr double kNominalSampleSeconds = 0.01;

inline Weight weight_of_samples(double count, std::optional<double> rate) {
  return {rate ? count / *rate : count * kNominalSampleSeconds, static_cast<std::uint64_t>(count)};
}
// The number of samples that some seconds of a tree without times stand for.
inline std::uint64_t samples_in(double seconds) {
  return static_cast<std::uint64_t>(std::round(seconds / kNominalSampleSeconds));
}

struct View;

// Gives the frame to use in another tree, or nothing to leave the frame out.
using FrameMap = std::function<std::optional<profile::Frame>(const profile::Frame&)>;

// A frame that is not code: a note, or the rank, process or thread that stacks are grouped under.
profile::Frame marker(std::string name);

// For each stack, the stacks that it calls, at first in the order of their ids.
class Children {
 public:
  explicit Children(const profile::Stacks& stacks);

  std::span<profile::StackId> operator[](profile::StackId parent) {
    return std::span(ids_).subspan(starts_[parent], starts_[parent + 1] - starts_[parent]);
  }
  std::span<const profile::StackId> operator[](profile::StackId parent) const {
    return std::span(ids_).subspan(starts_[parent], starts_[parent + 1] - starts_[parent]);
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<profile::StackId> ids_;
};

// Stacks, with the time spent in each. A node's id is its stack's, so parents come first.
class CallTree {
 public:
  profile::StackTable& table() { return table_; }
  [[nodiscard]] const profile::StackTable& table() const { return table_; }
  [[nodiscard]] const profile::Stacks& stacks() const { return table_.stacks(); }
  [[nodiscard]] std::size_t size() const { return stacks().nodes.size(); }
  [[nodiscard]] const profile::Frame& frame(profile::StackId node) const {
    return stacks().frames[stacks().nodes[node].frame];
  }

  void add(profile::StackId node, const Weight& weight);
  // Adds all of `other` beneath `root`, with each frame passed through `map`.
  void add(const CallTree& other, const FrameMap& map,
           profile::StackId root = profile::kEmptyStack);
  // Adds the stacks of `other` that are in the view's focus, as the view shows them.
  void add_through(const CallTree& other, const View& view, profile::StackId root);
  // Call this before the weights of `other` are added, to take over what is known about them.
  void inherit_from(const CallTree& other);

  [[nodiscard]] Weight self(profile::StackId node) const {
    return weights_[node < weight_of_.size() ? weight_of_[node] : 0];
  }
  [[nodiscard]] Weight total() const;
  // For each node, its own weight plus that of everything it called.
  [[nodiscard]] std::vector<Weight> totals() const;
  [[nodiscard]] bool empty() const { return weight_of_.empty(); }

  // Set if any of it was guessed from caller edges rather than sampled.
  bool estimated = false;
  // Set if all of it comes from files that count samples, but do not say how long one lasts.
  bool lacks_times = false;
  // Set if some of it comes from a file whose samples differ in length.
  bool has_uneven_samples = false;
  // Set for a tree of allocations, in which a weight's `seconds` and `samples` both count bytes.
  bool is_in_bytes = false;
  [[nodiscard]] bool samples_measure_time() const { return !estimated && !has_uneven_samples; }

 private:
  profile::StackTable table_;
  // Most nodes of a large tree have no time of their own, and share the first weight.
  std::vector<std::uint32_t> weight_of_;
  std::vector<Weight> weights_{{}};
};

// Adds the trees up. There must be at least one.
CallTree merged(std::vector<CallTree> trees);

// Depth-first over everything but the root, without recursion: stacks can be 100,000 deep.
// `enter` returns whether to visit the node, and `leave` follows only if it does.
template <typename Enter, typename Leave>
void walk(const Children& children, Enter enter, Leave leave) {
  struct Visit {
    profile::StackId node;
    std::span<const profile::StackId> rest;
  };
  for (std::vector<Visit> path{{profile::kEmptyStack, children[profile::kEmptyStack]}};;) {
    Visit& visit = path.back();
    if (!visit.rest.empty()) {
      const profile::StackId child = visit.rest.front();
      visit.rest = visit.rest.subspan(1);
      if (enter(child)) path.push_back({child, children[child]});
    } else if (visit.node == profile::kEmptyStack) {
      return;
    } else {
      leave(visit.node);
      path.pop_back();
    }
  }
}

}  // namespace pysample::analysis
