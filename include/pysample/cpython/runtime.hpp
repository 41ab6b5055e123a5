#pragma once

#include <string>
#include <variant>
#include <vector>

#include "pysample/cpython/layout.hpp"
#include "pysample/native/module_map.hpp"

namespace pysample::cpython {

// A live CPython in another process. Addresses that a version lacks are 0.
struct Runtime {
  Layout layout;
  std::string version;
  const native::Module* module = nullptr;
  // `module`, other copies of it, and a `python` program that only calls it.
  std::vector<const native::Module*> own_modules;
  Address eval_loop = 0;
  Address interpreters = 0;  // The head of their list.
  Address gil_holder = 0;
  Address collecting = 0;
  Range gil;  // A thread that waits on a futex in here waits for the GIL.
};

struct NoRuntime {
  enum class Reason { NotPython, Starting, Stripped, Unsupported };
  Reason reason;
  std::string found;
};

// It may open files. The modules that the result points at are pinned in `modules`.
std::variant<Runtime, NoRuntime> find_runtime(os::Memory& memory, native::ModuleMap& modules);

}  // namespace pysample::cpython
