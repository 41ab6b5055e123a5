// Unwinding takes registers, the stack's bytes and facts about code. It needs no process.
#pragma once

#include <vector>

#include "pysample/native/module.hpp"
#include "pysample/native/unwind_rule.hpp"
#include "pysample/os/memory_copy.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::native {

struct Location {
  const Module* module = nullptr;
  Address pc = 0;        // Within the instruction: for a caller, one less than the return address.
  Address function = 0;  // Where it begins, by the unwind table; 0 if that has no entry.
  Address callee = 0;    // For a caller, the function that its instruction names, if any.
  const Module* callee_module = nullptr;
};

// Everything that unwinding needs to know of one instruction.
struct UnwindPoint {
  Location location;
  UnwindRule rule;
  // How far above the stack pointer the frame pointer was when it was last seen here. It stands in
  // when a thread is read without a stop, which does not show that register.
  std::optional<std::int32_t> frame_size;
  // Until then, it is this far up, plus the few registers that the function saves.
  std::uint32_t locals_size = 0;
};

class CodeMap {
 public:
  virtual ~CodeMap() = default;

  // Null if there is no code. Points stay valid until the unwinding is over.
  virtual UnwindPoint* executing(Address pc) = 0;
  // Also null if no call, and no signal, can return there.
  virtual UnwindPoint* returned_to(Address return_address) = 0;
  // A quick test for words that may be anything.
  [[nodiscard]] virtual bool is_known_code(Address address) const = 0;
};

struct NativeFrame {
  Location location;
  Address sp = 0;  // The frame reaches from here to the next one's.
};

enum class Unwound {
  Whole,
  Inferred,           // Whole, through a frame whose size was never seen in a stop.
  Cut,                // Outer frames are missing.
  NeedsFramePointer,  // Cut, but would have gone on had the thread been stopped.
};

inline bool is_whole(Unwound result) { return result <= Unwound::Inferred; }

inline constexpr std::size_t kMaxNativeFrames = 60'000;

// Appends the frames, innermost first. `beyond` serves the stack outside the copy, and may be null.
Unwound unwind(const os::Registers& registers, const os::StackCopy& stack, os::Memory* beyond,
               CodeMap& code, std::vector<NativeFrame>& frames);

}  // namespace pysample::native
