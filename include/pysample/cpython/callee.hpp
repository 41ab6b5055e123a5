#pragma once

#include <cstdint>

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// What a Python frame is calling.
struct Callee {
  enum class Kind : std::uint8_t {
    // The instruction is not a call, or it calls Python code, or the slot holds nothing callable.
    None,
    // The bytecode or the object could not be understood.
    Unknown,
    // A built-in function or method, a method descriptor, a Cython function, a class, or any object
    // with tp_call.
    Compiled,
    // A ctypes function pointer.
    Pointer,
  };
  Kind kind = Kind::None;
  // The C function that runs: ml_meth, the slot function behind a method like __add__, or the
  // ctypes target. Bound methods and functools.partial are looked through. It is 0 for classes and
  // other callable objects.
  Address function = 0;

  bool operator==(const Callee&) const = default;
};

inline constexpr Callee kUnknownCallee{Callee::Kind::Unknown};

}  // namespace pysample::cpython
