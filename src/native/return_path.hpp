// Generated code has no unwind table. Its rule is found by reading the instructions that lead from
// the current one to a return, and adding up what they do to the stack.
#pragma once

#include "pysample/native/unwind_rule.hpp"
#include "pysample/os/memory.hpp"

namespace pysample::native {

struct ReturnPath {
  UnwindRule rule;      // Missing if no return was found.
  os::Address end = 0;  // Just after the instruction that returns.
};

// `pc` is the next instruction that the frame will execute.
ReturnPath find_return_path(os::Memory& memory, os::Address pc);

}  // namespace pysample::native
