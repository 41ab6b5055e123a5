#pragma once

#include <functional>
#include <span>

#include "frames/library_waits.hpp"

namespace pysample::analysis {

// Tells which pieces of code a stack is running, with one bit for each piece.
class StackMarks {
 public:
  // `bits_of` tells which of the pieces a frame belongs to.
  explicit StackMarks(std::function<std::uint32_t(const profile::Frame&)> bits_of)
      : bits_of_(std::move(bits_of)) {}

  // `stacks` must be the same table at each call, though it may have grown.
  std::uint32_t of(const profile::Stacks& stacks, profile::StackId stack) {
    for (const profile::Frame& frame : std::span(stacks.frames).subspan(by_frame_.size())) {
      const LibraryWait* row = find_library_wait(frame);
      by_frame_.push_back({bits_of_(frame), row != nullptr && (row->roles & kChildStart) != 0});
    }
    while (by_stack_.size() <= stack) {
      const auto [parent, frame] = stacks.nodes[by_stack_.size()];
      const auto [bits, starts_child] = by_frame_[frame];
      by_stack_.push_back(bits | (starts_child ? 0 : by_stack_[parent]));
    }
    return by_stack_[stack];
  }

 private:
  struct FrameMarks {
    std::uint32_t bits = 0;
    // A forked worker still has its parent's frames, but is not running them.
    bool starts_child = false;
  };

  std::function<std::uint32_t(const profile::Frame&)> bits_of_;
  std::vector<FrameMarks> by_frame_;
  std::vector<std::uint32_t> by_stack_{0};
};

}  // namespace pysample::analysis
