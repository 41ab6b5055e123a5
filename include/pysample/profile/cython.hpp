#pragma once

#include <string_view>

namespace pysample::profile {

// Whether a native frame's file is one that Cython compiles, which may also be plain Python.
inline bool is_cython_source(std::string_view file) {
  return file.ends_with(".pyx") || file.ends_with(".pxd") || file.ends_with(".pxi") ||
         file.ends_with(".py");
}

}  // namespace pysample::profile
