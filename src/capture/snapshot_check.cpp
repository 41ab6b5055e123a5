#include "snapshot_check.hpp"

#include <algorithm>
#include <cstring>

namespace pysample::capture {
namespace {

// A frame begins with its return address and up to six saved registers of its caller. The eval
// loop's saved registers include its position in the bytecode, and do not change until the call
// returns.
constexpr std::size_t kSavedBytes = 7 * sizeof(os::Address);
// The interpreter reaches a callable through this many functions at most. Frames further in may be
// the built-in's own, which come and go.
constexpr int kFramesToCompare = 3;

using Frames = std::span<const native::NativeFrame>;

// The frame that executes the bytecode: the eval loop, or the code from CPython's JIT that it has
// entered, perhaps through one function of the interpreter.
Frames::iterator bytecode_frame(const SnapshotEvidence& evidence, Frames::iterator eval_loop) {
  const auto calls_generated_code = [&](Frames::iterator frame) {
    return frame != evidence.frames.begin() &&
           frame[-1].location.module->kind == native::Module::Kind::Anonymous;
  };
  auto frame = eval_loop;
  if (frame != evidence.frames.begin() && calls_generated_code(frame - 1) &&
      evidence.is_interpreter(*frame[-1].location.module)) {
    --frame;
  }
  while (calls_generated_code(frame)) --frame;
  return frame;
}

// A parked greenlet's frames can stay unchanged in the thread's stack, so unchanged bytes do not
// prove that the snapshot is of the greenlet whose Python frames were read.
bool runs_python_frames(const SnapshotEvidence& evidence, Frames::iterator eval_loop) {
  if (evidence.anchor == 0) {
    return std::ranges::none_of(evidence.frames, [](const native::NativeFrame& frame) {
      return frame.location.module->is_greenlet_library();
    });
  }
  return evidence.anchor >= eval_loop->sp &&
         (eval_loop + 1 == evidence.frames.end() || evidence.anchor < eval_loop[1].sp);
}

}  // namespace

bool agree_on(const os::StackCopy& first, const os::StackCopy& second, os::Range range) {
  const auto holds = [&](const os::StackCopy& copy) {
    return range.start <= range.end && copy.range().contains(range.start) &&
           range.end <= copy.range().end;
  };
  return holds(first) && holds(second) &&
         (range.size() == 0 ||
          std::memcmp(&first.bytes[range.start - first.start],
                      &second.bytes[range.start - second.start], range.size()) == 0);
}

bool is_still_in_call(const SnapshotEvidence& evidence) {
  const auto frames = evidence.frames;
  if (frames.empty()) return false;
  const auto eval_loop = std::ranges::find(
      frames, evidence.eval_loop, [](const auto& frame) { return frame.location.function; });
  if (!evidence.has_python_frames) return eval_loop == frames.end();
  // Where unwinding ends before the interpreter, the stack shows a gap between the two parts.
  if (eval_loop == frames.end())
    return !evidence.is_whole && !evidence.is_interpreter(*frames.back().location.module);
  if (!runs_python_frames(evidence, eval_loop)) return false;
  auto caller = bytecode_frame(evidence, eval_loop);
  if (caller == frames.begin()) return false;

  for (int compared = 0; compared < kFramesToCompare && caller != frames.begin(); ++compared) {
    const native::NativeFrame& frame = *--caller;
    const os::Address top = std::next(caller)->sp;
    // The frame of the callable itself may keep variables right beneath its return address.
    const bool is_callee = evidence.callee != 0 && frame.location.function == evidence.callee;
    const bool is_last = is_callee || !evidence.is_interpreter(*frame.location.module);
    const std::size_t size =
        is_callee || (is_last && compared > 0) ? sizeof(os::Address) : kSavedBytes;
    if (!agree_on(evidence.then, evidence.now, {std::max(top - size, frame.sp), top})) return false;
    if (is_last) break;
  }
  return true;
}

}  // namespace pysample::capture
