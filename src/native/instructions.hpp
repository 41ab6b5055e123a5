// The little machine code that unwinding must understand. One file per architecture defines it.
#pragma once

#include <optional>

#include "pysample/native/module.hpp"
#include "pysample/native/unwind_rule.hpp"

namespace pysample::native {

// If a call comes right before `return_address`: the function that it calls, looking through the
// dynamic linker's stubs, or 0 for a call through a register.
std::optional<Address> call_before(os::Memory& memory, Address return_address);

// For code without unwind tables that does nothing but return, as CPython's perf trampolines do.
UnwindRule rule_of_epilogue(os::Memory& memory, Address pc);

// How much stack a function's first instructions reserve below its frame pointer; 0 if unclear.
std::uint32_t size_of_locals(os::Memory& memory, Range prologue);

// The caller's stack pointer, given where the return address lies, if the architecture fixes that.
std::optional<Address> caller_sp_for_slot(Address slot);

}  // namespace pysample::native
