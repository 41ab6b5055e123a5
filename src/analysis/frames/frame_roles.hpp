// What one frame says about its thread, by its name, its file or its library.
#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

using Roles = std::uint32_t;
enum Role : Roles {
  kNoRole = 0,
  kUser = 1U << 0,
  kImport = 1U << 1,
  kIoLibrary = 1U << 2,
  kIoCall = 1U << 3,
  kFileUpkeep = 1U << 4,  // Opening, closing or syncing, which moves none of the program's bytes.
  kThreadPool = 1U << 5,
  kYield = 1U << 6,
  kCLibrary = 1U << 7,
  kAllocation = 1U << 8,
  kCopy = 1U << 9,
  kGpuWait = 1U << 10,
  kOtherProcess = 1U << 11,  // Its reads and writes go to another process or thread, not to a file.
  kChildStart = 1U << 12,    // A worker or helper process begins here.
  kPoolWorker = 1U << 13,    // It takes a pool's tasks one after the other, and runs them.
  kLoopCallback = 1U << 14,  // It runs one callback or one step of a task for an event loop.
  kComputes = 1U << 15,      // A built-in that has no way to wait, so a gap beneath it is work.
  kTimer = 1U << 16,         // time.sleep
  kMpi4py = 1U << 17,
  kPickling = 1U << 18,
  kRankWait = 1U << 19,  // It waits for other ranks, and not in an MPI call.
  kCompiler = 1U << 20,
  kDistributed = 1U << 21,  // Python code of torch.distributed.
  kDeviceWait = 1U << 22,   // It waits for a result from JAX's device.
  kGap = 1U << 23,          // It stands for native frames that could not be read.
  kTorchCompile = 1U << 24,
};

// A Python function's name without its class, which a name has only from Python 3.11 on.
inline std::string_view plain_name(const profile::Frame& frame) {
  return std::string_view(frame.name).substr(frame.name.rfind('.') + 1);
}

// The frames in `library_waits.cpp` have their roles there.
Roles roles_of(const profile::Frame& frame, const OwnPackages& own);

// Whether a user would recognise the frame. The C library, notes, code without names and the
// insides of C++ and Rust libraries say nothing to them.
bool is_familiar(const profile::Frame& frame);

// Whether the frame shows that the program names ranges through NVTX.
bool uses_nvtx(const profile::Frame& frame);

using Words = std::initializer_list<std::string_view>;

inline bool holds_any(std::string_view text, Words words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string_view::npos; });
}

inline bool starts_with_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

}  // namespace pysample::analysis
