#include "pysample/profile/stack_table.hpp"

#include <algorithm>
#include <functional>

namespace pysample::profile {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
constexpr std::size_t kFirstSlotCount = 256;

std::size_t hash_of(const Frame& frame) {
  const std::hash<std::string> hash;
  return ((hash(frame.name) * kGoldenRatio + hash(frame.file)) * kGoldenRatio +
          hash(frame.library)) ^
         frame.line;
}

}  // namespace

std::vector<FrameId> Stacks::outermost_first(StackId stack) const {
  std::vector<FrameId> path;
  for (; stack != kEmptyStack; stack = nodes[stack].parent) path.push_back(nodes[stack].frame);
  std::reverse(path.begin(), path.end());
  return path;
}

FrameId StackTable::intern(const Frame& frame) {
  const std::size_t hash = hash_of(frame);
  for (auto [it, end] = frames_by_hash_.equal_range(hash); it != end; ++it) {
    if (stacks_.frames[it->second] == frame) return it->second;
  }
  if (substitute_) return *substitute_;
  const auto id = static_cast<FrameId>(stacks_.frames.size());
  stacks_.frames.push_back(frame);
  frames_by_hash_.emplace(hash, id);
  return id;
}

StackId& StackTable::slot_for(StackId parent, FrameId frame) {
  const std::uint64_t key = (std::uint64_t{parent} << 32) | frame;
  for (std::size_t index = ((key ^ (key >> 29)) * kGoldenRatio) >> 32;; ++index) {
    StackId& slot = node_slots_[index & (node_slots_.size() - 1)];
    const StackNode& node = stacks_.nodes[slot];
    if (slot == kEmptyStack || (node.parent == parent && node.frame == frame)) return slot;
  }
}

StackId StackTable::find(StackId parent, FrameId frame) {
  return node_slots_.empty() ? kEmptyStack : slot_for(parent, frame);
}

StackId StackTable::push(StackId parent, FrameId frame) {
  auto& nodes = stacks_.nodes;
  if (nodes.size() * 2 > node_slots_.size()) {
    // The old slots are freed first, since they are not needed to fill the new ones.
    const std::size_t count = std::max(kFirstSlotCount, std::exchange(node_slots_, {}).size() * 2);
    node_slots_.assign(count, kEmptyStack);
    for (StackId id = 1; id < nodes.size(); ++id) slot_for(nodes[id].parent, nodes[id].frame) = id;
  }
  StackId& slot = slot_for(parent, frame);
  if (slot == kEmptyStack) {
    slot = static_cast<StackId>(nodes.size());
    nodes.push_back({parent, frame});
  }
  return slot;
}

}  // namespace pysample::profile
