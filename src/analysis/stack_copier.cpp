#include "pysample/analysis/stack_copier.hpp"

namespace pysample::analysis {

using profile::FrameId;
using profile::StackId;

StackCopier::StackCopier(const profile::Stacks& source, profile::StackTable& target, FrameMap map)
    : source_(source), target_(target), map_(std::move(map)) {}

std::optional<FrameId> StackCopier::copy_frame(FrameId frame) {
  const auto [entry, is_new] = frames_.try_emplace(frame);
  if (is_new) {
    if (const auto mapped = map_(source_.frames[frame])) entry->second = target_.intern(*mapped);
  }
  return entry->second;
}

StackId StackCopier::copy(StackId stack, StackId root) {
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
    if (const auto frame = copy_frame(source_.nodes[missing.back()].frame)) {
      result = target_.push(result, *frame);
    }
    stacks_.emplace(pair_key(root, missing.back()), result);
  }
  return result != root ? result : target_.push(root, target_.intern(marker("[no Python frame]")));
}

}  // namespace pysample::analysis
