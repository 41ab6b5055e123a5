#pragma once

namespace pysample::collector {

// Wraps the allocator of Python's objects, as tracemalloc does. Python must have chosen it already.
void wrap_python_allocator();

// Some address within the library or program that holds Python.
const void* python_code();

}  // namespace pysample::collector
