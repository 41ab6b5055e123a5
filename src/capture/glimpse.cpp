#include "glimpse.hpp"

#include <algorithm>

#include "hash.hpp"

namespace pysample::capture {
namespace {

// A large program has a few thousand instructions that call a library.
constexpr std::size_t kMaxNativeInstructions = 20'000;

// The memory of a process whose thread has long moved on. The unwinder then trusts a library only
// if the process is not replacing libraries.
class LateMemory final : public native::PredictedMemory {
 public:
  explicit LateMemory(os::Memory& live) : live_(live) {}

  os::Memory& memory() override {
    ++reads_;
    return live_;
  }
  [[nodiscard]] std::uint64_t misses() const override { return reads_; }
  bool second_look_finds_same_calls() override { return false; }

 private:
  os::Memory& live_;
  std::uint64_t reads_ = 0;
};

bool calls_compiled_code(const cpython::Callee& callee) {
  return callee.kind == cpython::Callee::Kind::Compiled ||
         callee.kind == cpython::Callee::Kind::Pointer;
}

}  // namespace

void GlimpseWriter::learn(const cpython::PythonStack& python,
                          std::span<const native::NativeFrame> frames) {
  const auto eval_loop = std::ranges::find(
      frames, target_.runtime.eval_loop, [](const auto& frame) { return frame.location.function; });
  if (python.frames.empty() || eval_loop == frames.end()) return;
  const os::Address anchor = python.frames.front().anchor;
  if (!eval_frame_ && eval_loop + 1 != frames.end() &&
      os::Range{eval_loop->sp, eval_loop[1].sp}.contains(anchor)) {
    eval_frame_ = {eval_loop->location.pc, anchor - eval_loop->sp};
  }
  const auto is_of_library = [this](const native::NativeFrame& frame) {
    const native::Module& module = *frame.location.module;
    return module.kind == native::Module::Kind::Elf && !module.is_c_library &&
           !target_.is_interpreter(module);
  };
  if (std::none_of(frames.begin(), eval_loop, is_of_library)) return;
  if (native_instructions_.size() > kMaxNativeInstructions) native_instructions_.clear();
  native_instructions_.insert(hash_of_instruction(python));
}

void GlimpseWriter::fill(StackCopier& copier, bool stands_still, Glimpse& glimpse) const {
  glimpse.copy = copier.last_copy();
  glimpse.callee = copier.callee();
  glimpse.method_name = calls_compiled_code(glimpse.callee) ? copier.method_name() : nullptr;
  glimpse.outer_stack.clear();
  const auto& frames = glimpse.copy.python.frames;
  if (!stands_still || !eval_frame_ || frames.empty() || frames.front().anchor == 0) return;
  glimpse.outer_start = frames.front().anchor - eval_frame_->anchor_offset;
  copier.copy_stack_from(glimpse.outer_start, glimpse.outer_stack);
}

// Bytecode has no native frames beneath it that a user would miss.
bool GlimpseWriter::may_hide_frames(const Glimpse& glimpse) const {
  const cpython::PythonStack& python = glimpse.copy.python;
  return python.frames.empty() || !python.holds_gil || calls_compiled_code(glimpse.callee) ||
         native_instructions_.contains(hash_of_instruction(python));
}

RawStack GlimpseWriter::append(const Glimpse& glimpse, Batch& batch) {
  LateMemory memory(target_.space->memory());
  callee_.clear();
  if (glimpse.callee.function != 0)
    target_.unwinder.locate(glimpse.callee.function, memory, callee_);
  if (eval_frame_ && !glimpse.outer_stack.empty()) {
    os::Registers registers;
    registers.pc = eval_frame_->pc;
    registers.set(os::kArchitecture.stack_pointer, glimpse.outer_start);
    if (native::is_whole(target_.unwinder.unwind(
            registers, {glimpse.outer_start, glimpse.outer_stack}, nullptr, memory, outer_))) {
      capture::append(callee_.frames, outer_.frames);
      capture::append(callee_.modules, outer_.modules);
    }
  }
  return append_stack(
      target_, glimpse.copy, callee_,
      {.method_name = glimpse.method_name, .native_is_unread = may_hide_frames(glimpse)}, batch);
}

}  // namespace pysample::capture
