// What the program's own code was doing at a sample, and with what. The frames show which code ran,
// and this shows whether it worked on one element or on a million.
#pragma once

#include "pysample/profile/model.hpp"

namespace pysample::profile {

struct Operation {
  enum class Kind : std::uint8_t { Other, Index, Iterate, Add, Arithmetic, Contains, Call };
  // Of several operands, the one that comes last here stands for all.
  enum class Operand : std::uint8_t {
    Number,   // Or anything else that has no size, such as None or a dtype.
    Element,  // A NumPy scalar.
    Text,     // A str or bytes.
    List,     // Or a tuple.
    Array,
    Tensor,
    Column,  // One that is looked up in a pandas frame by its name.
    Table,   // A pandas frame or series.
  };

  static constexpr std::uint32_t kCallValues = 15;  // The highest value of `call`.

  std::uint32_t line = 0;  // That of the frame which this describes. 0 if there is no operation.
  Kind kind = Kind::Other;
  Operand operand = Operand::Number;
  // The elements of the largest operand, or of what an index selects, up to the next power of two.
  // With `grows`, it is rounded down to three binary digits instead.
  std::uint64_t size = 0;
  bool has_unknown_operand = false;
  bool is_flat = false;  // The largest operand is an array with one dimension.
  // The result takes the place of an operand that is far larger than the others.
  bool grows = false;
  std::uint32_t loops = 0;  // Around it, in this frame and its nearest callers of the same file.
  std::uint32_t loop_line = 0;  // Where the innermost of them begins.
  // It stays the same during a call, and mostly differs in the next at that line. 0 if not known.
  // For an operation of Python's own on a list, it stays the same for the same list.
  std::uint32_t call = 0;

  auto operator<=>(const Operation&) const = default;
};

// A compiled function, by the name that the program calls it by.
struct CalledName {
  std::string name;     // Such as "sin" or "Mesh.refine".
  std::string package;  // Empty for Python itself and its standard library.

  auto operator<=>(const CalledName&) const = default;
};

Attributes to_attributes(const Operation& operation, const CalledName& callee);
std::pair<Operation, CalledName> operation_of(const Attributes& attributes);

}  // namespace pysample::profile
