// The little machine code that unwinding must understand. One file per architecture defines it.
#pragma once

#include <optional>
#include <string_view>

#include "pysample/native/module.hpp"
#include "pysample/native/unwind_rule.hpp"

namespace pysample::native {

// If a call comes right before `return_address`: the function that it calls, looking through the
// dynamic linker's stubs, or 0 for a call through a register.
std::optional<Address> call_before(os::Memory& memory, Address return_address);

// For code without unwind tables that does nothing but return: CPython's perf trampolines, and on
// aarch64 the kernel's code that a signal handler returns to.
UnwindRule rule_of_epilogue(os::Memory& memory, Address pc);

// How much stack a function's first instructions reserve below its frame pointer; 0 if unclear.
std::uint32_t size_of_locals(os::Memory& memory, Range prologue);

// The caller's stack pointer, given where the return address lies, if the architecture fixes that.
std::optional<Address> caller_sp_for_slot(Address slot);

// What one instruction does to the flow of control and to whole registers. Registers have their
// DWARF numbers. Only the effects that can build or take down a stack frame are described.
struct Instruction {
  enum class Kind : std::uint8_t {
    Other,
    Stop,          // It is unknown, or control does not go on from it in a way that is known.
    Jump,          // To `offset` bytes after the instruction's end.
    Branch,        // Like Jump, or on to the next instruction.
    IndirectJump,  // Through a pointer.
    Call,
    Return,
    Push,          // Of `source`.
    Pop,           // Into `target`.
    Leave,         // Sets the stack pointer to the frame pointer, and pops the frame pointer.
    Move,          // target = source + offset
    Load,          // target = *(source + offset)
    Store,         // *(target + offset) = source
    AddRegisters,  // `target` gets a sum, as the destination of a jump through a table does.
  };
  Kind kind = Kind::Stop;
  std::uint8_t length = 0;
  std::uint8_t target = Recipe::kUnknown;
  std::uint8_t source = Recipe::kUnknown;
  std::int32_t offset = 0;
};

inline constexpr std::size_t kMaxInstructionBytes = 15;

// The instruction that `code` begins with.
Instruction decode_instruction(std::string_view code);

}  // namespace pysample::native
