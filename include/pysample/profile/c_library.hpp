#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace pysample::profile {

// Whether a binary with this base name is the C library or one of its companions.
inline bool is_c_library(std::string_view name) {
  // Before glibc 2.34 the files were named as in libc-2.31.so.
  constexpr std::array kPrefixes{"libc.so",       "libc-2.",     "libm.so",  "libm-2.",
                                 "libpthread.so", "libpthread-", "libdl.so", "libdl-2.",
                                 "ld-linux",      "ld-2.",       "ld-musl",  "[vdso]"};
  return std::ranges::any_of(kPrefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace pysample::profile
