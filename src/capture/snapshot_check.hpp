#pragma once

#include <functional>
#include <span>

#include "pysample/native/unwinder.hpp"

namespace pysample::capture {

// A thread keeps running after its snapshot, so its Python stack is read a little later than its
// native stack. The two stacks may be joined only if the thread has stayed in one call meanwhile.
struct SnapshotEvidence {
  std::span<const native::NativeFrame> frames;  // Of the snapshot, innermost first.
  bool is_whole = false;
  os::StackCopy then;  // The snapshot's stack.
  os::StackCopy now;   // The same addresses, as they were copied together with the Python stack.
  bool has_python_frames = false;
  os::Address eval_loop = 0;
  os::Address callee = 0;  // The C function that the innermost Python frame calls, or 0.
  std::function<bool(const native::Module&)> is_interpreter;
  os::Address anchor = 0;  // Of the innermost Python frame. See cpython::PythonFrame.
};

bool is_still_in_call(const SnapshotEvidence& evidence);

// Whether both copies hold `range`, with the same bytes.
bool agree_on(const os::StackCopy& first, const os::StackCopy& second, os::Range range);

}  // namespace pysample::capture
