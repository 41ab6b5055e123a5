// Whether a running thread may be stopped. The kernel treats a request to stop as a pending signal,
// and many system calls return early when they see one. The kernel does not say whether a running
// thread is in a system call, so the decision rests on the code that its Python frame is calling.
#pragma once

#include <cstdint>

#include "pysample/os/thread_probe.hpp"

namespace pysample::capture {

enum class Code : std::uint8_t {
  // The thread holds the GIL in Python's own code, which gives it up before a long system call.
  Interpreter,
  // A call of MPI, which expects short counts and finishes each transfer itself.
  Mpi,
  // A call of BLAS, NumPy, SciPy or numba, which compute, or else do their I/O through stdio.
  Numerical,
  // A built-in of Python's own that has given up the GIL, as it does around a system call.
  System,
  // Any other compiled code, and any thread without Python frames.
  Foreign,
};

// What samples have shown of one Python instruction, or of one thread without Python frames.
struct CodeHistory {
  bool was_in_risky_call = false;      // In a system call that a stop can cut short.
  bool is_numerical = false;           // Learnt from a native stack, when the callable is unknown.
  std::uint32_t failed_snapshots = 0;  // In a row.
  // Recent CPU time, in the kernel's clock ticks. The user time is this code's share, and the
  // kernel time is that of the whole thread.
  float user_time = 0, kernel_time = 0;

  // `used` is the thread's CPU time since its last sample in foreign code, `samples` samples ago.
  void add(const os::CpuTimes& used, std::uint64_t samples);
};

// How to get the native frames of a running thread.
enum class Route : std::uint8_t {
  None,      // The sample has no native frames, or a marker in their place.
  Stop,      // By ptrace.
  Snapshot,  // By a perf event, which no system call notices, but which suits only long calls.
};

enum class Snapshots : std::uint8_t { Allowed, Forbidden, NotYetKnown };

struct RouteInput {
  Code code = Code::Foreign;
  CodeHistory history;
  // Whether the thread is kept off its core, so that it is still in `code` when the stop arrives.
  bool stands_still = false;
  bool has_python_frames = true;
  Snapshots snapshots = Snapshots::Forbidden;
};

Route choose_route(const RouteInput& input);

}  // namespace pysample::capture
