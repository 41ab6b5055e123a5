#pragma once

#include <string>
#include <unordered_map>

#include "pysample/native/module.hpp"

namespace pysample::cpython {

struct MethodName {
  std::string text;
  bool is_builtin = false;  // `text` is cProfile's name. Otherwise it is like Comm.bcast.

  bool operator==(const MethodName&) const = default;
};

// The Python names of a binary's C functions, by address in the file. They come from the method
// tables in its data, so stripping does not lose them. A function that unrelated types share is
// left out. `is_python_itself` covers the interpreter and the standard library's modules.
std::unordered_map<os::Address, MethodName> find_method_names(os::Memory& memory,
                                                              const native::Module& module,
                                                              bool is_python_itself);

}  // namespace pysample::cpython
