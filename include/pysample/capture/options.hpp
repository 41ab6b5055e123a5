#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pysample/cpython/locals.hpp"

namespace pysample::capture {

using Clock = std::chrono::steady_clock;

class MemoryTables;

struct Options {
  std::chrono::nanoseconds interval = std::chrono::milliseconds(10);
  // If set, the ticks are thinned as far as is needed to stay within a budget for this many cores.
  std::optional<double> budget_cores;
  bool native = true;
  bool nonblocking = false;
  bool asyncio = false;  // Also the suspended tasks of asyncio.
  bool finds_children = true;
  bool expects_mpi_layer = false;  // The program was launched with the MPI layer preloaded.
  bool expects_memory_layer = false;
  std::shared_ptr<MemoryTables> memory_tables;  // For that layer.
  enum class Gpus : std::uint8_t { Never, OnceOpened, AtOnce } gpus = Gpus::OnceOpened;
  // A child of this process whose exit status the sampler must leave for its parent to collect.
  pid_t own_child = 0;
  // For `dump` and `top`: take turns at ptrace with a pysample that may be recording the process.
  bool shares_tracer = false;
  // If set, this is called with the thread id and the local variables of each stack that is read.
  // Calls for different processes can come at the same time.
  std::function<void(pid_t, std::vector<cpython::FrameLocals>)> on_locals;

  // Whether the default rate is thinned from the start.
  [[nodiscard]] bool shares_cores() const { return budget_cores.value_or(1) <= 0.5; }
};

// Something that the user should hear.
struct Notice {
  enum class Kind {
    CannotStop,     // A debugger or another profiler holds `pid`: Python stacks only.
    NoAsyncio,      // The Python of `pid`, version `detail`, does not list its asyncio tasks.
    NoGpu,          // `detail` says why.
    UnknownMpi,     // The MPI layer does not know the library at the path `detail`.
    NoMpi,          // The MPI layer was expected, and no process has shown its table.
    NoAllocations,  // The same, for the memory layer.
    LatePython,     // `pid` had used `detail` seconds of CPU when it started Python.
    WriteFailed,    // `detail` is what the recording's sink threw; that recording has ended.
    Stalled,        // A file system does not answer, and this process waits for it.
    GaveUp,         // The stall goes on, and a signal has asked this process to end.
  };
  Kind kind;
  pid_t pid = 0;
  std::string detail;
};

}  // namespace pysample::capture
