#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {

using profile::FrameId;
using profile::StackId;

StackMapper::StackMapper(const profile::Stacks& source, profile::StackTable& target, FrameMap map)
    : source_(source), target_(target), map_(std::move(map)) {}

StackMapper::StackMapper(const profile::Stacks& source, profile::StackTable& target,
                         const View& view)
    : source_(source),
      target_(target),
      map_([&view](const profile::Frame& frame) { return view.show(frame); }),
      view_(&view) {}

const StackMapper::FrameCopy& StackMapper::copy_frame(FrameId frame) {
  FrameCopy& copy = frames_[frame];
  if (copy.is_known) return copy;
  copy = {true, view_ != nullptr && view_->is_root(source_.frames[frame])};
  if (const auto mapped = map_(source_.frames[frame])) copy.id = target_.intern(*mapped);
  return copy;
}

StackId StackMapper::copy(StackId stack, StackId root) {
  frames_.resize(source_.frames.size());
  stacks_.resize(source_.nodes.size());
  for (; stack != profile::kEmptyStack && stacks_[stack].root != root;
       stack = source_.nodes[stack].parent) {
    missing_.push_back(stack);
  }
  StackId result = stack == profile::kEmptyStack ? root : stacks_[stack].id;
  for (; !missing_.empty(); missing_.pop_back()) {
    if (const FrameCopy& frame = copy_frame(source_.nodes[missing_.back()].frame); frame.id) {
      const bool was_rooted = result < is_rooted_.size() && is_rooted_[result];
      result = target_.push(frame.is_root && !was_rooted ? root : result, *frame.id);
      if (was_rooted || frame.is_root) {
        is_rooted_.resize(target_.stacks().nodes.size());
        is_rooted_[result] = true;
      }
    }
    stacks_[missing_.back()] = {root, result};
  }
  if (result != root) return result;
  const bool hides = view_ != nullptr && !view_->hidden.empty();
  return target_.push(root, target_.intern(marker(hides ? "[hidden]" : "[no Python frame]")));
}

}  // namespace pysample::analysis
