// What a row of instructions does with its operands and its variables.
#pragma once

#include <optional>
#include <span>

#include "pysample/cpython/call_sites.hpp"

namespace pysample::cpython {

struct Instruction {
  const Opcode* opcode = nullptr;
  std::int64_t argument = 0;
  // These count units.
  std::int64_t first = 0;  // Its first prefix, if it has any.
  std::int64_t last = 0;   // Its opcode.
  std::int64_t next = 0;   // What follows its caches.
};

// An instruction, with the depths of the value stack around it.
struct Step {
  Instruction instruction;
  std::int64_t before = 0, after = 0;
  std::int64_t target = 0;  // The unit that it goes to if it jumps.
};

struct UnitRange {
  std::int64_t first = 0, end = 0;
};

struct VariableId {
  enum class Space : std::uint8_t { Local, Cell, Name };
  Space space = Space::Local;
  std::int64_t index = 0;

  bool operator==(const VariableId&) const = default;
};

struct Assignment {
  VariableId variable;
  bool outlasts_frame = false;  // It is to an attribute, an item, or a variable of an outer scope.
  bool is_to_item = false;
  std::int64_t unit = 0;
};

// The action is None for an instruction that is neither an operator nor a call.
OperationSite operation_of(const Step& step);

// The assignment that takes the result of `steps[index]`, if its variable has also given one of the
// operands. Those begin at `slot`, and the steps are in the order of the bytecode.
std::optional<Assignment> replaced_operand(std::span<const Step> steps, std::size_t index,
                                           std::int64_t slot);

// For the FOR_ITER at `index`. The result lacks its start and end.
ForLoop for_loop_at(std::span<const Step> steps, std::size_t index);

// Whether the assigned value is still there when the same statement runs again. `loop` is the
// innermost one around the statement, and may be empty.
bool carries_over(std::span<const Step> steps, const Assignment& assignment, UnitRange loop);

}  // namespace pysample::cpython
