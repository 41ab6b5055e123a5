#include "hidden_blocks.hpp"

#include <algorithm>
#include <utility>

namespace pysample::analysis {

void HiddenBlocks::add_sample(const profile::Stacks& stacks, profile::StackId stack,
                              std::uint32_t count) {
  const auto [entry, is_new] = callers_.try_emplace(stack, profile::kEmptyStack);
  bool is_in_library = false;
  for (; is_new && stack != profile::kEmptyStack; stack = stacks.nodes[stack].parent) {
    const profile::Frame& frame = stacks.frames[stacks.nodes[stack].frame];
    if (frame.kind == profile::FrameKind::Python) break;
    is_in_library = is_in_library || frame.library == library_;
  }
  if (is_in_library) entry->second = stack;
  if (entry->second != profile::kEmptyStack) calls_[entry->second] += count;
}

void HiddenBlocks::add_reading(std::uint64_t resident_bytes) {
  ++readings_;
  const std::uint64_t before = std::exchange(resident_, resident_bytes);
  if (resident_ < before) release(before - resident_);
  if (resident_ > before) uncharged_ += resident_ - before;
  if (uncharged_ > 0 && !calls_.empty()) charge();
  calls_.clear();
}

void HiddenBlocks::charge() {
  std::uint64_t samples = 0;
  for (const auto& [stack, count] : calls_) samples += count;
  for (const auto& [stack, count] : calls_) {
    Holder& holder = holders_[stack];
    const std::uint64_t bytes = uncharged_ / samples * count;
    holder.now.live_bytes += bytes;
    holder.now.allocated_bytes += bytes;
    holder.last_growth = readings_;
    held_ += bytes;
  }
  uncharged_ = 0;
}

// Nothing tells whose blocks were freed. Mostly, the newest go first.
void HiddenBlocks::release(std::uint64_t bytes) {
  const auto take_from = [&](std::uint64_t& amount) {
    const std::uint64_t part = std::min(amount, bytes);
    amount -= part;
    bytes -= part;
    return part;
  };
  take_from(uncharged_);
  std::vector<Holder*> order;
  order.reserve(holders_.size());
  for (auto& [stack, holder] : holders_) order.push_back(&holder);
  std::ranges::stable_sort(order, std::greater(), &Holder::last_growth);
  for (Holder* holder : order) held_ -= take_from(holder->now.live_bytes);
}

HiddenBlocks::Changes HiddenBlocks::take_changes(std::uint64_t counted_bytes) {
  const bool is_peak = counted_bytes + held_ > highest_;
  highest_ = std::max(highest_, counted_bytes + held_);
  Changes changes;
  for (auto& [stack, holder] : holders_) {
    if (is_peak) holder.now.peak_bytes = holder.now.live_bytes;
    if (holder.now != holder.reported)
      changes.emplace_back(stack, holder.now - std::exchange(holder.reported, holder.now));
  }
  return changes;
}

}  // namespace pysample::analysis
