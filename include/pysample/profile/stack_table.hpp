#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::profile {

// A stack is its innermost frame plus the stack that called it. A parent's id is always smaller.
struct StackNode {
  StackId parent = kEmptyStack;
  FrameId frame = 0;
};

// Frames, and stacks as a prefix tree over them. Ids are indices.
struct Stacks {
  std::vector<Frame> frames;
  std::vector<StackNode> nodes{StackNode{}};  // nodes[kEmptyStack] has no frame.

  [[nodiscard]] std::vector<FrameId> outermost_first(StackId stack) const;
};

// Builds Stacks so that equal frames, and equal stacks, share one id.
class StackTable {
 public:
  FrameId intern(const Frame& frame);
  StackId push(StackId parent, FrameId frame);
  // kEmptyStack if the table lacks that stack.
  StackId find(StackId parent, FrameId frame);
  // From now on, new frames become `substitute`.
  void close_frames(FrameId substitute) { substitute_ = substitute; }

  [[nodiscard]] const Stacks& stacks() const { return stacks_; }
  Stacks take() { return std::exchange(*this, {}).stacks_; }

 private:
  Stacks stacks_;
  std::optional<FrameId> substitute_;
  std::unordered_multimap<std::size_t, FrameId> frames_by_hash_;
  std::vector<StackId> node_slots_;  // Open addressing: a fifth of a node-based map's memory.

  StackId& slot_for(StackId parent, FrameId frame);
};

}  // namespace pysample::profile
