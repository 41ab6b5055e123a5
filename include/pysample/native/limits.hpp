// How much is remembered about the code of one process.
#pragma once

#include <cstddef>

namespace pysample::native {

// Retiring modules empties the unwinder's caches, so unloaded modules are retired only once there
// are more than this many. Together they take under 1 MB.
inline constexpr std::size_t kMaxUnloadedModules = 256;

// The cached UnwindPoints, which take about 5 MB at this limit. A large program's hot code needs a
// few thousand.
inline constexpr std::size_t kMaxUnwindPoints = 40'000;

// numba makes a few objects for each function. Every object costs one read when the map is read.
inline constexpr std::size_t kMaxJitObjects = 20'000;
// The image of one object. A larger size is more likely garbage than a compiler's output.
inline constexpr std::size_t kMaxJitImageBytes = std::size_t{16} << 20;
// The images of all loaded objects together, which is enough for thousands of numba's objects.
// Further objects have no function names.
inline constexpr std::size_t kMaxLoadedJitBytes = std::size_t{128} << 20;
// The images of unloaded objects are retired early, as a few of them can be large.
inline constexpr std::size_t kMaxUnloadedJitBytes = std::size_t{16} << 20;

// The unpacked .gnu_debugdata of one library, which stays in memory. This holds half a million
// functions with names of 100 bytes.
inline constexpr std::size_t kMaxMiniDebugBytes = std::size_t{64} << 20;

// The names from a perf map: about 200,000 of the usual length. The oldest are dropped first.
inline constexpr std::size_t kMaxPerfMapBytes = std::size_t{32} << 20;

}  // namespace pysample::native
