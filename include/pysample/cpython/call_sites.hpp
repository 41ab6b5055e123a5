// Finds, from bytecode alone, where on the value stack each call or operator keeps its operands.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "pysample/cpython/opcodes.hpp"

namespace pysample::cpython {

struct Bytecode {
  std::string_view instructions;     // They may be specialised or instrumented.
  std::string_view exception_table;  // From 3.11.
  std::uint32_t stack_size = 0;      // co_stacksize
};

struct CallSite {
  std::uint32_t slot = 0;  // The first of `slots`, counted from the bottom of the value stack.
  CallSlots slots = CallSlots::NotACall;
  CallArguments arguments = CallArguments::Listed;
  std::uint32_t argument_count = 0;  // With keyword arguments, without self. 0 if they are packed.
  // In 3.11 and 3.12: the index of the constant that names the keyword arguments.
  std::optional<std::uint32_t> names_constant;

  bool operator==(const CallSite&) const = default;
};

struct OperationSite {
  Action action = Action::None;
  std::uint32_t slot = 0;  // The first operand's, counted from the bottom of the value stack.
  std::uint32_t slot_count = 0;
  // As in `x = np.append(x, y)`: the result takes the place of an operand, and is an operand again
  // the next time.
  bool replaces_operand = false;

  bool operator==(const OperationSite&) const = default;
};

// The loops that an instruction is in.
struct Nesting {
  std::uint32_t depth = 0;
  std::uint32_t innermost_start = 0;  // In bytes.
};

struct ForLoop {
  struct Argument {
    enum class From : std::uint8_t { Expression, Itself, Constant, Local, Global };
    From from = From::Expression;
    std::int64_t index = 0;
  };

  std::uint32_t start = 0, end = 0;   // In bytes.
  std::uint32_t slot = 0, slots = 0;  // Those of its iterator, on the value stack.
  // If a call makes what it goes through: the index of the function's name, and its arguments.
  std::optional<std::uint32_t> callee_name;
  std::vector<Argument> arguments;
};

// A loop that no iterator drives.
struct WhileLoop {
  std::size_t instructions = 0;
  // Of the attributes and methods that it looks up: indices in co_names.
  std::vector<std::uint32_t> names;
};

class CallSites {
 public:
  // knows() is false for every instruction.
  CallSites() = default;
  // If the bytecode contradicts itself or its stack size, knows() is false for every instruction.
  CallSites(const OpcodeTable& table, const Bytecode& bytecode);

  // Whether the answer of `call_at` is reliable. It is unreliable for an instruction that is
  // reached only through an opcode with Flow::Unknown, and for a call in a finally clause before
  // 3.9, where the depth of the value stack varies.
  [[nodiscard]] bool knows(std::uint32_t byte_offset) const;
  // Null if no call is known there. A call's EXTENDED_ARG prefixes count as part of it, because
  // before 3.11 a frame points at the first of them during the call.
  [[nodiscard]] const CallSite* call_at(std::uint32_t byte_offset) const;
  // Like call_at, but also for the caches that follow a call. From 3.11, a frame points at the last
  // of them while it calls a Python function.
  [[nodiscard]] const CallSite* call_around(std::uint32_t byte_offset) const;

  // Like call_around, but for operators too.
  [[nodiscard]] const OperationSite* operation_around(std::uint32_t byte_offset) const;
  [[nodiscard]] Nesting nesting_at(std::uint32_t byte_offset) const;
  [[nodiscard]] const std::vector<ForLoop>& for_loops() const { return for_loops_; }  // In order.

  // Null if the instruction is in no loop, or if the innermost one is a `for` loop.
  [[nodiscard]] const WhileLoop* while_loop_at(std::uint32_t byte_offset) const;

 private:
  class Analysis;
  struct Loop {
    std::uint32_t end = 0;  // The unit after its last jump back.
    // The same without the jumps of exception handlers, which also go back where there is no loop.
    std::uint32_t usual_end = 0;
    std::optional<WhileLoop> content;
  };
  template <typename Site>
  struct Row {
    std::uint32_t unit;
    std::uint32_t end;  // The unit after the instruction's caches.
    Site site;
  };

  std::vector<bool> known_;                     // For each two-byte unit.
  std::vector<Row<CallSite>> calls_;            // Sorted by unit.
  std::vector<Row<OperationSite>> operations_;  // Likewise.
  std::vector<ForLoop> for_loops_;
  std::map<std::uint32_t, Loop> loops_;  // By first unit.
};

}  // namespace pysample::cpython
