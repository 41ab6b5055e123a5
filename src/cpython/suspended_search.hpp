#pragma once

#include <map>

#include "pysample/cpython/suspended.hpp"

namespace pysample::cpython {

// A PythonTask is of asyncio's Python class, which nest_asyncio uses in place of the compiled one.
enum class Suspendable { No, CompiledTask, PythonTask, Greenlet };

struct Suspendables {
  std::map<Address, Suspendable> objects;
  bool is_complete = true;
};

Suspendable suspendable_of_type(os::Memory& memory, const Layout& layout, Address type);

// Finds the tasks and greenlets, in whatever state they are.
Suspendables find_suspendables(os::Memory& live, const Runtime& runtime,
                               const AsyncioReader& asyncio, const SuspendedRequest& request);

}  // namespace pysample::cpython
