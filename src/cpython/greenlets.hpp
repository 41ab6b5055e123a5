#pragma once

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// Whether this is the type `greenlet` itself, of version 2 or later.
bool is_greenlet_type(os::Memory& memory, const Layout& layout, Address type);

struct ParkedGreenlet {
  Address innermost_frame = 0;
  bool is_main = false;  // It is the one that its thread began with.
};

// Empty for a greenlet that is running, has not begun, or has ended.
std::optional<ParkedGreenlet> read_greenlet(os::Memory& memory, const Layout& layout,
                                            Address greenlet);

}  // namespace pysample::cpython
