#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pysample/profile/stack_table.hpp"

namespace pysample::analysis {

struct Weight {
  double seconds = 0;
  std::uint64_t samples = 0;  // 0 where the time is estimated.
  double waiting = 0;         // A part of `seconds`. Only a tree of hotspots tells it apart.

  Weight& operator+=(const Weight& other) {
    seconds += other.seconds;
    samples += other.samples;
    waiting += other.waiting;
    return *this;
  }
  [[nodiscard]] bool empty() const { return seconds == 0 && samples == 0; }
};

// Gives the frame to use in another tree, or nothing to leave the frame out.
using FrameMap = std::function<std::optional<profile::Frame>(const profile::Frame&)>;

// A frame that is not code: a note, or the rank, process or thread that stacks are grouped under.
profile::Frame marker(std::string name);

// Stacks, with the time spent in each. A node's id is its stack's, so parents come first.
class CallTree {
 public:
  profile::StackTable& table() { return table_; }
  [[nodiscard]] const profile::Stacks& stacks() const { return table_.stacks(); }
  [[nodiscard]] std::size_t size() const { return stacks().nodes.size(); }
  [[nodiscard]] const profile::Frame& frame(profile::StackId node) const {
    return stacks().frames[stacks().nodes[node].frame];
  }

  void add(profile::StackId node, const Weight& weight);
  // Adds all of `other` beneath `root`, with each frame passed through `map`.
  void add(const CallTree& other, const FrameMap& map,
           profile::StackId root = profile::kEmptyStack);

  [[nodiscard]] Weight self(profile::StackId node) const;
  // For each node, its own weight plus that of everything it called.
  [[nodiscard]] std::vector<Weight> totals() const;
  [[nodiscard]] std::vector<std::vector<profile::StackId>> children() const;
  [[nodiscard]] bool empty() const { return self_.empty(); }

  // Set if any of it was guessed from caller edges rather than sampled.
  bool estimated = false;

 private:
  profile::StackTable table_;
  std::vector<Weight> self_;
};

// Adds the trees up. There must be at least one.
CallTree merged(std::vector<CallTree> trees);

// Depth-first over everything but the root, without recursion: stacks can be 100,000 deep.
void walk(const std::vector<std::vector<profile::StackId>>& children,
          const std::function<void(profile::StackId)>& enter,
          const std::function<void(profile::StackId)>& leave);

}  // namespace pysample::analysis
