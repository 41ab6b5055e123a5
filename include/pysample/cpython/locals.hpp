#pragma once

#include <span>
#include <string>
#include <vector>

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

struct Variable {
  std::string name;
  std::string value;  // Much as repr() gives it, but short.
};

struct FrameLocals {
  std::string function;
  std::vector<Variable> variables;  // The arguments come first.
};

// For the first 100 frames, and the first 50 variables of each.
std::vector<FrameLocals> read_locals(os::Memory& memory, const Layout& layout,
                                     std::span<const Address> frames);

}  // namespace pysample::cpython
