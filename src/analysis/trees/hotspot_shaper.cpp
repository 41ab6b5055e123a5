#include "hotspot_shaper.hpp"

#include <fmt/format.h>

#include <utility>

#include "frames/frame_roles.hpp"

namespace pysample::analysis {

using profile::StackId;

std::span<const HotspotShaper::ShapeId> HotspotShaper::shapes_of(const profile::Tick& tick) {
  const bool has_child = scan_.lead().is_compiled_child;
  if (tick.has_changes || has_child || had_child_ || present_.empty()) find_shapes(tick);
  had_child_ = has_child;
  return present_;
}

void HotspotShaper::find_shapes(const profile::Tick& tick) {
  const LeadSample& lead = scan_.lead();
  const auto main = std::ranges::find_if(
      tick.samples, [&](const auto& sample) { return scan_.is_main_thread(sample.thread); });
  // A library's threads and workers are taken to work for the call that the main thread is in.
  const StackTraits& outer = lead.main_traits;
  const bool is_in_call = main != tick.samples.end() && outer.has_python && !outer.in_mpi &&
                          !outer.sleeps_on_purpose() && (outer.in_native || lead.main_waits);
  const auto is_busy_library_thread = [&](const profile::Sample& sample) {
    const StackTraits& traits = classifier_.traits(sample.stack);
    return sample.state <= profile::ThreadState::WaitingForCpu && !traits.has_python &&
           !traits.spins();
  };
  const bool has_busy_threads = is_in_call && !chooses_samples_ && lead.main_waits &&
                                std::ranges::any_of(tick.samples, is_busy_library_thread);
  present_.clear();
  by_thread_.resize(reader_.threads().size());
  for (const profile::Sample& sample : tick.samples) {
    by_thread_[sample.thread].reset();
    if (!scan_.keeps(sample)) continue;
    const bool is_main = scan_.is_main_thread(sample.thread);
    const StackTraits traits = is_main ? outer : classifier_.traits(sample);
    const Activity activity = activity_of(sample, traits);
    Key key{
        .stack = sample.stack,
        .thread =
            scan_.view().threads.empty() ? std::min(sample.thread, threads_apart_) : sample.thread,
        .unseen_call = traits.has_call_from_method && scan_.view().native ? traits.site : 0,
        .waits = activity == Activity::Sleep || activity == Activity::Gil ||
                 activity == Activity::Mpi || activity == Activity::Gpu ||
                 (activity == Activity::Io && sample.state > profile::ThreadState::WaitingForCpu),
        .is_held_up = sample.state != profile::ThreadState::Running,
        .is_unknown = activity == Activity::Unknown,
        .activity = activity};
    key.is_left_out = is_main && has_busy_threads;
    if (is_main && lead.is_compiled_child) {
      key.child = child_number();
      key.waits = key.is_held_up = false;
      key.activity = lead.activity;
    }
    if (!is_main && !traits.has_user_code) {
      const bool is_idle = sample.state == profile::ThreadState::Sleeping && !traits.in_io_library;
      key.is_left_out = is_idle && !chooses_samples_;
      if (is_in_call && !traits.in_mpi) key.caller = main->stack;
      // A compiler's threads belong to the compiling that the main thread waits for.
      if (key.caller != profile::kEmptyStack && outer.phase != 0 && !traits.has_python)
        key.stack = std::exchange(key.caller, profile::kEmptyStack);
    }
    if (key.is_left_out && !keeps_inner_frames_) continue;
    present_.push_back(id_of(key));
    if (!key.is_left_out) by_thread_[sample.thread] = present_.back();
  }
}

HotspotShaper::ShapeId HotspotShaper::id_of(const Key& key) {
  // A stack mostly has one shape, which saves the search.
  if (key.stack >= latest_by_stack_.size()) latest_by_stack_.resize(stacks_.nodes.size());
  ShapeId& latest = latest_by_stack_[key.stack];
  if (latest < keys_.size() && keys_[latest] == key) return latest;
  const auto [entry, is_new] = ids_.try_emplace(key, keys_.size());
  if (is_new) keys_.push_back(key);
  return latest = entry->second;
}

std::uint16_t HotspotShaper::child_number() {
  constexpr std::size_t kMaxNames = 1000;
  const std::string& name = reader_.compiled_children().busiest;
  const std::size_t index = std::ranges::find(children_, name) - children_.begin();
  if (index == children_.size() && index <= kMaxNames)
    children_.push_back(index < kMaxNames ? name : "of another name");
  return static_cast<std::uint16_t>(std::min(index, kMaxNames) + 1);
}

std::string HotspotShaper::note_of(const Key& key) {
  const StackTraits& traits = classifier_.traits(key.stack);
  if (key.child != 0) return "program " + children_[key.child - 1];
  if (key.unseen_call != 0) return classifier_.sites()[key.unseen_call].call;
  if (traits.phase != 0) return classifier_.phases()[traits.phase];
  return traits.spins() ? "idle workers, spinning" : "";
}

StackId HotspotShaper::familiar_part(StackId stack) const {
  while (stack != profile::kEmptyStack && !is_familiar(frame_of(stack))) stack = parent_of(stack);
  return stack;
}

// The stack as far as the library function that the user's innermost line has called.
StackId HotspotShaper::library_call_of(StackId stack) {
  const StackTraits traits = classifier_.traits(stack);
  while (traits.has_user_code && classifier_.traits(parent_of(stack)).site == traits.site)
    stack = parent_of(stack);
  return familiar_part(stack);
}

StackId HotspotShaper::end_of(const Key& key) {
  StackId stack = key.stack;
  const StackTraits traits = classifier_.traits(stack);
  if (traits.spins()) return profile::kEmptyStack;
  if (traits.phase != 0) {
    while (classifier_.traits(stack).phase != 0) stack = parent_of(stack);
    while (stack != profile::kEmptyStack && frame_of(stack).kind != profile::FrameKind::Python)
      stack = parent_of(stack);
    return stack;
  }
  const bool is_in_call = traits.in_mpi || traits.in_gpu_wait;
  if (is_in_call || traits.waits_for_gil) return stack;
  const bool ends_at_call = key.waits || key.child != 0;
  if (keeps_inner_frames_ && !ends_at_call) return stack;
  const StackId end = ends_at_call ? library_call_of(stack) : familiar_part(stack);
  return end != profile::kEmptyStack || key.caller != profile::kEmptyStack ? end : stack;
}

bool HotspotShaper::is_in_view(ShapeId shape) const {
  return scan_.view().keeps(reader_.threads()[keys_[shape].thread]);
}

StackId HotspotShaper::add_to_table(ShapeId shape) {
  const Key& key = keys_[shape];
  const std::string note = note_of(key);
  StackId node = profile::kEmptyStack;
  if (key.caller != profile::kEmptyStack) node = mapper_.copy(library_call_of(key.caller), node);
  const StackId end = end_of(key);
  if (end != profile::kEmptyStack || (node == profile::kEmptyStack && note.empty()))
    node = mapper_.copy(end, node);
  if (note.empty()) return node;
  profile::Frame frame = marker(fmt::format("[{}]", note));
  if (key.unseen_call != 0) frame.kind = profile::FrameKind::Mpi;
  return table_.push(node, table_.intern(frame));
}

void HotspotTally::add_tick(const profile::Tick& tick, profile::Micros /*time*/) {
  if (tick.samples.empty()) return;
  for (const HotspotShaper::ShapeId shape : shaper_.shapes_of(tick)) {
    if (shape >= sums_.size()) sums_.resize(shape + 1);
    sums_[shape].time += tick.weight;
    sums_[shape].samples += tick.count;
  }
}

Weight HotspotTally::weight_of(HotspotShaper::ShapeId shape) const {
  // Such a stack needs a node in the tree, but no time.
  if (shaper_.is_left_out(shape)) return {.samples = sums_[shape].samples};
  Weight weight{profile::in_seconds(sums_[shape].time), sums_[shape].samples};
  if (shaper_.waits(shape) || shaper_.is_unknown(shape)) {
    (shaper_.waits(shape) ? weight.waiting : weight.unknown) = weight.seconds;
    return weight;
  }
  const profile::StackId stack = shaper_.stack(shape);
  const auto& by_stack = system_time_.by_stack();
  if (stack < by_stack.size() && by_stack[stack].running > 0)
    weight.system = weight.seconds * by_stack[stack].system / by_stack[stack].running;
  (shaper_.is_native(shape) ? weight.native : weight.python) = weight.seconds - weight.system;
  return weight;
}

void HotspotTally::finish() {
  for (HotspotShaper::ShapeId shape = 0; shape < sums_.size(); ++shape) {
    if (!shaper_.is_in_view(shape)) continue;
    sums_[shape].node = shaper_.add_to_table(shape);
    tree_.add(sums_[shape].node, weight_of(shape));
  }
}

}  // namespace pysample::analysis
