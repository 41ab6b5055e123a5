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

std::optional<FrameId> StackMapper::copy_frame(FrameId frame) {
  const auto [entry, is_new] = frames_.try_emplace(frame);
  if (is_new) {
    if (const auto mapped = map_(source_.frames[frame])) entry->second = target_.intern(*mapped);
  }
  return entry->second;
}

StackId StackMapper::copy(StackId stack, StackId root) {
  std::vector<StackId> missing;
  StackId result = root;
  for (; stack != profile::kEmptyStack; stack = source_.nodes[stack].parent) {
    if (const auto known = stacks_.find(pair_key(root, stack)); known != stacks_.end()) {
      result = known->second;
      break;
    }
    missing.push_back(stack);
  }
  for (; !missing.empty(); missing.pop_back()) {
    const FrameId original = source_.nodes[missing.back()].frame;
    if (const auto frame = copy_frame(original)) {
      const bool was_rooted = rooted_.contains(result);
      const bool is_root =
          !was_rooted && view_ != nullptr && view_->is_root(source_.frames[original]);
      result = target_.push(is_root ? root : result, *frame);
      if (was_rooted || is_root) rooted_.insert(result);
    }
    stacks_.emplace(pair_key(root, missing.back()), result);
  }
  return result != root ? result : target_.push(root, target_.intern(marker("[no Python frame]")));
}

}  // namespace pysample::analysis
