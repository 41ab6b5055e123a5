#pragma once

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/view.hpp"

namespace pysample::analysis {

// Copies stacks into another table. Each frame's strings, and each shared prefix, are handled once.
class StackMapper {
 public:
  StackMapper(const profile::Stacks& source, profile::StackTable& target, FrameMap map);
  // Copies the stacks as `view` shows them. The view must outlive the mapper.
  StackMapper(const profile::Stacks& source, profile::StackTable& target, const View& view);

  // The copy of `stack` beneath `root`. A stack left with no frame gets a marker that says so.
  profile::StackId copy(profile::StackId stack, profile::StackId root);

 private:
  struct FrameCopy {
    bool is_known = false, is_root = false;
    std::optional<profile::FrameId> id;
  };
  struct StackCopy {
    profile::StackId root = UINT32_MAX, id = profile::kEmptyStack;
  };

  const FrameCopy& copy_frame(profile::FrameId frame);

  const profile::Stacks& source_;
  profile::StackTable& target_;
  FrameMap map_;
  const View* view_ = nullptr;
  std::vector<bool> is_rooted_;  // By copy: whether it has reached the view's root file.
  std::vector<FrameCopy> frames_;
  std::vector<StackCopy> stacks_;  // The latest copy of each stack.
  std::vector<profile::StackId> missing_;
};

inline std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) {
  return (std::uint64_t{high} << 32) | low;
}

}  // namespace pysample::analysis
