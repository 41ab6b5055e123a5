// What each opcode of a CPython version does to the value stack and to the flow of control.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

namespace pysample::cpython {

// Which instructions can run next.
enum class Flow : std::uint8_t {
  Unknown,       // No such opcode exists, or it stands in for one that is kept elsewhere.
  Next,          // The next one.
  Prefix,        // The next one, which takes this one's argument as the high bits of its own.
  Branch,        // The next one or the target.
  Jump,          // The target.
  Stop,          // None, or none that is not also reached in another way.
  SetupHandler,  // Before 3.9: the next one. The target is an except clause or a finally clause.
};

// What the argument of a jump counts from.
enum class Target : std::uint8_t { Forward, Backward, Absolute };

// The part of an instruction's argument that the instruction's stack effect grows with.
enum class Measure : std::uint8_t {
  Value,
  Bit0,
  Bit2,
  LowFourBitsSet,  // How many of them are set.
  SumOfBytes,      // Of the lowest byte and the rest.
};

// The slots of the value stack that lie below the arguments of a call.
enum class CallSlots : std::uint8_t {
  NotACall,
  Callable,      // [callable]
  MethodOrNull,  // [method, self] or [NULL, callable]
  SelfOrNull,    // [method, self] or [callable, NULL]
};

enum class CallArguments : std::uint8_t {
  Listed,           // One slot each. In 3.11 and 3.12, KW_NAMES may have named the last ones.
  ListedWithNames,  // One slot each, and then a tuple that names the last ones.
  Packed,           // A sequence, and perhaps a mapping, as in f(*args, **keywords).
};

// What an instruction does with the values on top of the value stack.
enum class Action : std::uint8_t {
  None,
  Index,       // [container, key]
  Slice,       // [container, start, stop]
  StoreIndex,  // [value, container, key]
  StoreSlice,  // [value, container, start, stop]
  Add,
  AddInPlace,
  Arithmetic,  // Any other operator.
  Contains,    // [value, container]
  Iterate,     // The first slot has an iterator, or a sequence to unpack.
  Call,
  // With these two, the instruction's argument tells which of the above it is.
  ByArgument,
  CompareOrContains,
};

// The variable that an instruction reads or writes. Its argument is the variable's index.
enum class Access : std::uint8_t {
  None,
  LoadLocal,
  StoreLocal,
  LoadTwoLocals,       // Each index has four bits.
  StoreAndLoadLocals,  // Likewise, and the store has the higher ones.
  LoadConstant,
  LoadArgument,  // It is itself the number that is loaded.
  LoadCell,
  StoreCell,
  LoadName,
  LoadShiftedName,  // The lowest bit of the argument is a flag.
  StoreModuleName,  // By a module's own code.
  StoreName,        // An attribute, or a global variable of a function.
};

struct Opcode {
  Flow flow = Flow::Unknown;
  Target target = Target::Forward;
  std::uint8_t caches = 0;  // The two-byte units of data that follow the instruction.
  // The depth changes by `effect`, or by `jump_effect` if it jumps, plus `factor` times the
  // measure.
  std::int8_t effect = 0;
  std::int8_t jump_effect = 0;
  std::int8_t factor = 0;
  Measure measure = Measure::Value;
  CallSlots call = CallSlots::NotACall;
  CallArguments arguments = CallArguments::Listed;
  bool gets_iterator = false;
  // 3.11's PRECALL leaves both slots for the CALL after it, unless it makes the call itself.
  bool is_precall = false;
  // KW_NAMES: its argument is the constant that names the last arguments of the next call.
  bool names_keywords = false;
  // For an opcode that looks up an attribute or a method: the index of its name is the argument
  // divided by this. Otherwise 0.
  std::uint8_t name_divisor = 0;
  // Before 3.9: an except clause can begin with this opcode, and a finally clause cannot.
  bool begins_except = false;
  Action action = Action::None;  // Not set for calls.
  std::uint8_t operand_slots = 0;
  Access access = Access::None;
};

struct OpcodeTable {
  std::uint32_t jump_unit = 1;  // In bytes.
  // A specialised or instrumented opcode has the entry of the opcode that it replaces.
  std::array<Opcode, 256> opcodes{};

  void define(const Opcode& opcode, std::initializer_list<std::uint8_t> numbers) {
    for (const std::uint8_t number : numbers) opcodes[number] = opcode;
  }
};

// Of CPython 3.`minor`, which must be a supported version.
const OpcodeTable& opcodes_of(int minor);

}  // namespace pysample::cpython
