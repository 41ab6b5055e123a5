#pragma once

#include <chrono>
#include <functional>

#include "pysample/cpython/runtime.hpp"

namespace pysample::cpython {

// Is given an object and its type.
using ObjectVisitor = std::function<void(Address, Address)>;

// Visits the objects that one interpreter's garbage collector tracks, while the program may run.
// An object may be visited several times, and may have been freed by then. False if some may have
// been missed, because the deadline passed or the collector's lists kept changing.
bool visit_tracked_objects(os::Memory& live, const Runtime& runtime, Address interpreter,
                           std::chrono::steady_clock::time_point deadline,
                           const ObjectVisitor& visit);

}  // namespace pysample::cpython
