#include "pysample/analysis/call_tree.hpp"

#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {

using profile::StackId;

profile::Frame marker(std::string name) { return {profile::FrameKind::Marker, std::move(name)}; }

void CallTree::add(StackId node, const Weight& weight) {
  if (weight.empty()) return;
  if (node >= self_.size()) self_.resize(size());
  self_[node] += weight;
}

void CallTree::add(const CallTree& other, const FrameMap& map, StackId root) {
  StackMapper mapper(other.stacks(), table_, map);
  for (StackId node = 0; node < other.self_.size(); ++node) {
    if (!other.self_[node].empty()) add(mapper.copy(node, root), other.self_[node]);
  }
  estimated = estimated || other.estimated;
}

Weight CallTree::self(StackId node) const { return node < self_.size() ? self_[node] : Weight{}; }

std::vector<Weight> CallTree::totals() const {
  std::vector<Weight> totals = self_;
  totals.resize(size());
  for (std::size_t node = size() - 1; node > 0; --node) {
    totals[stacks().nodes[node].parent] += totals[node];
  }
  return totals;
}

std::vector<std::vector<StackId>> CallTree::children() const {
  std::vector<std::vector<StackId>> children(size());
  for (StackId node = 1; node < size(); ++node) {
    children[stacks().nodes[node].parent].push_back(node);
  }
  return children;
}

CallTree merged(std::vector<CallTree> trees) {
  for (; trees.size() > 1; trees.pop_back()) {
    trees.front().add(trees.back(), [](const profile::Frame& frame) { return frame; });
  }
  return std::move(trees.front());
}

void walk(const std::vector<std::vector<StackId>>& children,
          const std::function<void(StackId)>& enter, const std::function<void(StackId)>& leave) {
  struct Visit {
    StackId node;
    std::size_t next_child;
  };
  for (std::vector<Visit> path{{profile::kEmptyStack, 0}}; !path.empty();) {
    Visit& visit = path.back();
    if (visit.next_child < children[visit.node].size()) {
      const StackId child = children[visit.node][visit.next_child++];
      enter(child);
      path.push_back({child, 0});
    } else {
      if (visit.node != profile::kEmptyStack) leave(visit.node);
      path.pop_back();
    }
  }
}

}  // namespace pysample::analysis
