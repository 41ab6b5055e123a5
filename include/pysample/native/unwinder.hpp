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
  Address function = 0;  // The function's start, by the unwind table; 0 if the table has no entry.
  Address callee = 0;    // For a caller, the function that its instruction names, if any.
  const Module* callee_module = nullptr;
};

// Everything that unwinding needs to know of one instruction.
struct UnwindPoint {
  Location location;
  UnwindRule rule;
  // The frame pointer minus the stack pointer, as last seen at this instruction. This distance
  // gives the frame pointer of a thread that is read without a stop, as /proc omits that register.
  std::optional<std::int32_t> frame_size;
  // The stack space that the prologue reserves. Without a `frame_size`, the frame pointer is
  // guessed to lie this far above the stack pointer, plus a few saved registers.
  std::uint32_t locals_size = 0;
};

class CodeMap {
 public:
  virtual ~CodeMap() = default;

  // Null if there is no code. Points stay valid until the unwinding is over.
  virtual UnwindPoint* executing(Address pc) = 0;
  // Also null if no call, and no signal, can return there.
  virtual UnwindPoint* returned_to(Address return_address) = 0;
  // Uses only the last memory map, so it is cheap enough to try on arbitrary words of a stack.
  [[nodiscard]] virtual bool is_known_code(Address address) const = 0;
  // The return addresses of the direct calls from one function to another, each given by its start.
  virtual std::vector<Address> calls_between(Address caller, Address callee) = 0;
  // Whether the function that begins at `first` may hand its call on to the one that begins at
  // `second` by a jump, which leaves no frame of the first.
  virtual bool jumps_into(Address /*first*/, Address /*second*/) { return false; }
};

struct NativeFrame {
  Location location;
  Address sp = 0;  // The frame reaches from here to its caller's `sp`.
  // There is a frame here, but its function is not known. `location` is then the callee's.
  bool is_unknown = false;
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
