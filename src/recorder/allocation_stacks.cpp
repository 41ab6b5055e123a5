#include "allocation_stacks.hpp"

#include "pysample/cpython/stack_reader.hpp"
#include "stack_notes.hpp"

namespace pysample::recorder {
namespace {

// By collector::AllocationRoot. The first is shown only where it is the whole stack.
constexpr std::array<const char*, collector::kAllocationRoots> kRootNotes{
    kNoPythonFramesNote, kTooDeepNote, "[too many different stacks]", kUnreadableNote};
// Functions are decoded again after they were dropped, so this only bounds the memory.
constexpr std::size_t kMaxDecodedFunctions = 256;

}  // namespace

profile::AllocationReading AllocationStacks::name(const capture::RawAllocations& raw,
                                                  profile::ProcessId process,
                                                  profile::RecordingWriter& writer) {
  profile::AllocationReading reading = raw.is_of_unseen_child
                                           ? AllocationStacks().with_stacks(raw, writer)
                                           : with_stacks(raw, writer);
  reading.process = process;
  if (!raw.is_of_unseen_child) return reading;
  // The child has ended, so it holds nothing. Nothing tells that such children lived at the same
  // time, so a stack's peak is that of the largest.
  for (auto& [stack, change] : reading.changes) {
    std::uint64_t& peak = peaks_of_unseen_children_[stack];
    change.peak_bytes -= std::min(change.peak_bytes, peak);
    peak += change.peak_bytes;
    change.live_bytes = change.live_blocks = 0;
  }
  return reading;
}

profile::AllocationReading AllocationStacks::with_stacks(const capture::RawAllocations& raw,
                                                         profile::RecordingWriter& writer) {
  profile::AllocationReading reading = raw.reading;
  std::optional<capture::MemoryLayer> layer;
  for (auto& [stack, change] : reading.changes) {
    const auto [entry, is_new] = stacks_.try_emplace(stack);
    if (is_new && !layer) layer = raw.table->open();
    if (is_new && !layer) throw std::bad_alloc();
    if (is_new) entry->second = intern(*layer, stack, writer);
    stack = entry->second;
  }
  return reading;
}

profile::StackId AllocationStacks::intern(const capture::MemoryLayer& layer, std::uint32_t index,
                                          profile::RecordingWriter& writer) {
  std::vector<profile::FrameId> frames;
  while (index >= collector::kAllocationRoots) {
    const capture::MemoryLayer::Stack stack = layer.stack(index);
    const auto [entry, is_new] = frames_.try_emplace(index);
    if (is_new) entry->second = writer.table().intern(frame_of(layer, stack));
    frames.push_back(entry->second);
    index = frames.size() < cpython::kMaxPythonFrames ? stack.parent : collector::kTooDeep;
  }
  if (index != collector::kWholeStack || frames.empty())
    frames.push_back(writer.table().intern({profile::FrameKind::Marker, kRootNotes.at(index)}));
  std::ranges::reverse(frames);
  return writer.intern_stack(frames);
}

profile::Frame AllocationStacks::frame_of(const capture::MemoryLayer& layer,
                                          const capture::MemoryLayer::Stack& stack) {
  if (functions_.size() > kMaxDecodedFunctions) functions_.clear();
  const auto [entry, is_new] = functions_.try_emplace(stack.function);
  auto& function = entry->second;
  if (is_new) function = layer.function(stack.function);
  if (!function) return {profile::FrameKind::Marker, kUnreadableNote};
  const auto& [name, file, first_line, origin] = function->description;
  const std::uint32_t line =
      stack.instruction < 0 ? first_line : function->lines.line_at(stack.instruction);
  return {profile::FrameKind::Python, name, file, "", line, first_line};
}

}  // namespace pysample::recorder
