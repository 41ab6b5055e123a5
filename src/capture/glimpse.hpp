#pragma once

#include <optional>
#include <unordered_set>

#include "stack_copier.hpp"

namespace pysample::capture {

// A running thread as it was read without its registers. Most glimpses are replaced by a whole
// stack a moment later, so a glimpse only keeps bytes, and is unwound if it has to be recorded.
struct Glimpse {
  ThreadCopy copy;
  cpython::Callee callee;
  const std::string* method_name = nullptr;
  // The native stack from the innermost eval loop outwards. Empty if that could not be located.
  os::Address outer_start = 0;
  std::vector<std::byte> outer_stack;
};

// Makes the most of one process's glimpses, from what its whole stacks have shown.
class GlimpseWriter {
 public:
  explicit GlimpseWriter(Target& target) : target_(target) {}

  void learn(const cpython::PythonStack& python, std::span<const native::NativeFrame> frames);
  // Takes the copier's last copy. `stands_still` tells whether its native stack can be trusted.
  void fill(StackCopier& copier, bool stands_still, Glimpse& glimpse) const;
  RawStack append(const Glimpse& glimpse, Batch& batch);
  // Call this when functions are retired, since their addresses are then reused.
  void forget_functions() { native_instructions_.clear(); }

 private:
  // Every frame of the eval loop has one size, and has its Python frames' anchor at one place. So
  // an anchor gives the registers from which the frames outside it can be unwound.
  struct EvalFrame {
    os::Address pc = 0;
    os::Address anchor_offset = 0;  // From the stack pointer.
  };

  [[nodiscard]] bool may_hide_frames(const Glimpse& glimpse) const;

  Target& target_;
  std::optional<EvalFrame> eval_frame_;
  // Those beneath which a library's code was seen. An operator has no callee that would tell.
  std::unordered_set<std::uint64_t> native_instructions_;
  native::NativeStack callee_, outer_;
};

}  // namespace pysample::capture
