#include "../../src/native/rust_names.hpp"

#include "fuzz.hpp"

void fuzz(std::string_view bytes) { pysample::native::rust::demangle(bytes); }
