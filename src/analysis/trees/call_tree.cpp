#include "pysample/analysis/call_tree.hpp"

#include <numeric>

#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {

using profile::StackId;

profile::Frame marker(std::string name) { return {profile::FrameKind::Marker, std::move(name)}; }

Children::Children(const profile::Stacks& stacks)
    : starts_(stacks.nodes.size() + 1), ids_(stacks.nodes.size() - 1) {
  const auto& nodes = stacks.nodes;
  for (StackId node = 1; node < nodes.size(); ++node) ++starts_[nodes[node].parent];
  // Each start begins at the end of its range, and moves back as the range is filled.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (auto node = static_cast<StackId>(ids_.size()); node > 0; --node)
    ids_[--starts_[nodes[node].parent]] = node;
}

void CallTree::add(StackId node, const Weight& weight) {
  if (weight.empty()) return;
  if (node >= weight_of_.size()) weight_of_.resize(size());
  if (weight_of_[node] == 0) {
    weight_of_[node] = static_cast<std::uint32_t>(weights_.size());
    weights_.emplace_back();
  }
  weights_[weight_of_[node]] += weight;
}

void CallTree::add(const CallTree& other, const FrameMap& map, StackId root) {
  inherit_from(other);
  StackMapper mapper(other.stacks(), table_, map);
  for (StackId node = 0; node < other.weight_of_.size(); ++node) {
    if (other.weight_of_[node] != 0) add(mapper.copy(node, root), other.self(node));
  }
}

void CallTree::add_through(const CallTree& other, const View& view, StackId root) {
  inherit_from(other);
  StackMapper mapper(other.stacks(), table_, view);
  FocusMarks focus(other.stacks(), view);
  for (StackId node = 0; node < other.weight_of_.size(); ++node) {
    if (other.weight_of_[node] != 0 && focus.includes(node))
      add(mapper.copy(node, root), other.self(node));
  }
}

void CallTree::inherit_from(const CallTree& other) {
  if (!other.empty()) lacks_times = other.lacks_times && (lacks_times || empty());
  estimated = estimated || other.estimated;
  has_uneven_samples = has_uneven_samples || other.has_uneven_samples;
}

Weight CallTree::total() const {
  Weight sum;
  for (const Weight& weight : weights_) sum += weight;
  return sum;
}

std::vector<Weight> CallTree::totals() const {
  std::vector<Weight> totals(size());
  for (StackId node = 0; node < weight_of_.size(); ++node) totals[node] = self(node);
  for (std::size_t node = size() - 1; node > 0; --node) {
    totals[stacks().nodes[node].parent] += totals[node];
  }
  return totals;
}

CallTree merged(std::vector<CallTree> trees) {
  for (; trees.size() > 1; trees.pop_back()) {
    trees.front().add(trees.back(), [](const profile::Frame& frame) { return frame; });
  }
  return std::move(trees.front());
}

}  // namespace pysample::analysis
