#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "pysample/cpython/locals.hpp"

namespace pysample::capture {

using Clock = std::chrono::steady_clock;

struct Options {
  std::chrono::nanoseconds interval = std::chrono::milliseconds(10);
  bool native = true;
  bool nonblocking = false;
  bool asyncio = false;  // Also the suspended tasks of asyncio.
  bool finds_children = true;
  enum class Gpus : std::uint8_t { Never, OnceOpened, AtOnce } gpus = Gpus::OnceOpened;
  // A child of this process whose exit status the sampler must leave for its parent to collect.
  pid_t own_child = 0;
  // For a look at a process that may be being recorded: it takes turns with that profiler.
  bool shares_tracer = false;
  // If set, it gets the variables of each stack that is read, with the kernel's id of its thread.
  std::function<void(pid_t, std::vector<cpython::FrameLocals>)> on_locals;
};

// Something that the user should hear.
struct Notice {
  enum class Kind {
    CannotStop,   // A debugger or another profiler holds `pid`: Python stacks only.
    NoAsyncio,    // The Python of `pid`, version `detail`, does not list its asyncio tasks.
    NoGpu,        // `detail` says why.
    WriteFailed,  // `detail` is what the recording's sink threw; that recording has ended.
    Stalled,      // A file system does not answer, and this process waits for it.
    GaveUp,       // It still does not answer, and this process ends as a signal has asked.
  };
  Kind kind;
  pid_t pid = 0;
  std::string detail;
};

}  // namespace pysample::capture
