// What a recording holds. Strings are the target's own bytes: usually UTF-8, never trusted.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pysample/profile/c_library.hpp"

namespace pysample::profile {

using Micros = std::chrono::microseconds;
inline double in_seconds(Micros time) { return std::chrono::duration<double>(time).count(); }

using FrameId = std::uint32_t;
using StackId = std::uint32_t;
using ThreadId = std::uint32_t;   // Index among a recording's threads, not the kernel's id.
using ProcessId = std::uint32_t;  // Index among a recording's processes, not the kernel's id.

inline constexpr StackId kEmptyStack = 0;

// Limits of the format, far above real use. The writer stays within them; the reader refuses more.
inline constexpr std::size_t kMaxStackDepth = 100'000;
inline constexpr std::size_t kMaxNameBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxChunkBytes = std::size_t{16} << 20;
// The memory that frames, stacks and threads take once they are read.
inline constexpr std::size_t kMaxTableBytes = std::size_t{512} << 20;

// The numbers are part of the file format.
enum class FrameKind : std::uint8_t {
  Python = 0,   // name is the qualified name.
  Native = 1,   // name is demangled; file and line are set where debug information exists.
  Mpi = 2,      // A native frame under its standard name, such as MPI_Bcast.
  Builtin = 3,  // name is cProfile's, such as <built-in method time.sleep>.
  Marker = 4,   // Not code: a bracketed note, such as [garbage collection].
  Task = 5,     // A task that the program has named. These are the outermost frames of a stack.
};

struct Frame {
  FrameKind kind = FrameKind::Python;
  std::string name;
  std::string file;
  std::string library;           // Base name of the binary; empty for Python frames and notes.
  std::uint32_t line = 0;        // The executing line; 0 if unknown.
  std::uint32_t first_line = 0;  // Where a Python function begins.

  // Some notes have the kind Native, so that they are left out along with the native frames.
  [[nodiscard]] bool is_note() const {
    return kind == FrameKind::Marker ||
           (kind == FrameKind::Native && library.empty() && name.starts_with('['));
  }
  // Whether `--no-native` and the pages' "Native frames" switch leave this frame out.
  [[nodiscard]] bool is_native() const {
    return kind == FrameKind::Native || kind == FrameKind::Mpi || kind == FrameKind::Builtin;
  }
  [[nodiscard]] bool is_in_c_library() const {
    return kind == FrameKind::Native && is_c_library(library);
  }
  bool operator==(const Frame&) const = default;
};

// The numbers are part of the file format.
enum class ThreadState : std::uint8_t {
  Running = 0,
  WaitingForCpu = 1,
  Sleeping = 2,
  DiskWait = 3,
  Stopped = 4,  // By a signal or a debugger.
};

// Further facts about a sample, by name. Like stacks, equal sets are stored once and have an id.
using Attributes = std::map<std::string, std::variant<std::int64_t, std::string>>;
using AttributesId = std::uint32_t;
inline constexpr AttributesId kNoAttributes = 0;
// Once a recording has this many sets of attributes, samples with a new set are recorded without
// attributes.
inline constexpr std::size_t kMaxAttributeSets = 100'000;

struct Sample {
  ThreadId thread = 0;
  StackId stack = kEmptyStack;
  ThreadState state = ThreadState::Running;
  bool holds_gil = false;
  bool waits_for_ever = false;  // For a lock or a condition, without a timeout.
  AttributesId attributes = kNoAttributes;
  // This flips whenever the thread is known to have begun another MPI call since its last sample.
  bool call_parity = false;

  bool operator==(const Sample&) const = default;
};

// How far a thread's loop or named task has come. It holds until the next one for that frame.
struct Position {
  ThreadId thread = 0;
  FrameId frame = 0;  // A Python frame at the loop's `for`, or a task's frame.
  // The step that is under way, or which of the thread's tasks of that name it is. Both count from
  // 1, and 0 says that the loop or task has ended.
  std::uint64_t step = 0;
  // The loop has begun anew. With a step of 0, it does that too often to be counted.
  bool begins_run = false;

  bool operator==(const Position&) const = default;
};

struct Thread {
  ProcessId process = 0;
  std::uint64_t tid = 0;
  std::string name;

  bool operator==(const Thread&) const = default;
};

struct Process {
  std::uint32_t pid = 0;
  std::uint32_t parent_pid = 0;
  std::string python;  // The interpreter's version, such as 3.12.1.
  std::vector<std::string> command;

  bool operator==(const Process&) const = default;
};

// Where a launcher put this recording's process.
struct Placement {
  std::string launcher;
  std::string job;
  std::uint32_t rank = 0;
  std::optional<std::uint32_t> size;
  std::optional<std::uint32_t> local_rank;

  bool operator==(const Placement&) const = default;
};

struct Header {
  std::string version;  // The version of the pysample that made the recording.
  std::string host;
  Micros start{};     // Since the Unix epoch: the one clock that hosts share.
  Micros interval{};  // The mean time between ticks that was asked for.
  bool native = true;
  bool nonblocking = false;
  std::optional<Placement> placement;
  bool samples_allocations = false;  // The program was launched with the memory layer.
  // By how much the host's clock was ahead of the job's other hosts. `start` is corrected for it.
  Micros clock_lead{};

  void correct_clock(Micros lead) {
    start -= lead;
    clock_lead += lead;
  }
  bool operator==(const Header&) const = default;
};

// How the command that pysample launched has ended.
struct CommandExit {
  std::uint32_t pid = 0;
  std::uint32_t status = 0, signal = 0;

  [[nodiscard]] bool is_failure() const { return status != 0 || signal != 0; }
  bool operator==(const CommandExit&) const = default;
};

struct Ending {
  bool complete = true;  // False if a signal or a failure cut the run short.
  Micros profiler_cpu{};
  std::optional<CommandExit> exit;

  bool operator==(const Ending&) const = default;
};

}  // namespace pysample::profile
