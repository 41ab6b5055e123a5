#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "pysample/cpython/locals.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::sampler {

using Clock = std::chrono::steady_clock;

struct Options {
  std::chrono::nanoseconds interval = std::chrono::milliseconds(10);
  bool native = true;
  bool nonblocking = false;
  bool tasks = false;  // Also the suspended tasks of asyncio.
  enum class Gpus : std::uint8_t { Never, OnceOpened, AtOnce } gpus = Gpus::OnceOpened;
  // A child of this process whose exit status the sampler must leave for its parent to collect.
  pid_t own_child = 0;
  // For a look at a process that may be being recorded: it takes turns with that profiler.
  bool is_visitor = false;
  // If set, it gets the variables of each stack that is read, with the kernel's id of its thread.
  std::function<void(pid_t, std::vector<cpython::FrameLocals>)> on_locals;
};

// Why a process cannot be sampled, at least for now.
struct Refusal {
  enum class Reason {
    Gone,
    NoPermission,
    NotPython,    // It may yet load an interpreter, or exec one.
    Starting,     // A supported interpreter that is not initialised yet.
    Stripped,     // An embedded interpreter of unknown version.
    Unsupported,  // `found` names it, such as "Python 2.7" or "PyPy".
  };
  Reason reason;
  std::string found;
};

// Something that the user should hear. Each kind comes once per Sampler.
struct Notice {
  enum class Kind {
    CannotStop,   // A debugger or another profiler holds `pid`: Python stacks only.
    NoTasks,      // The Python of `pid`, version `detail`, does not list its asyncio tasks.
    NoGpu,        // `detail` says why.
    WriteFailed,  // `detail` is what the recording's sink threw; that recording has ended.
  };
  Kind kind;
  pid_t pid = 0;
  std::string detail;
};

// A Python process that is ready to be sampled.
class Target;
struct TargetDeleter {
  void operator()(Target* target) const;
};
using TargetPtr = std::unique_ptr<Target, TargetDeleter>;

// Reads the process's memory map, and never stops it. Costs about a millisecond.
std::variant<TargetPtr, Refusal> inspect(pid_t pid);

using RecordingId = std::size_t;

// Samples processes on one clock into any number of recordings. It becomes their tracer, so one
// thread must create it, call it and destroy it. SIGCHLD must be blocked in every thread, must not
// be ignored, and belongs to that thread while the Sampler lives. Names are looked up and chunks
// are written on a second thread, which is also where sinks run and notices can come from.
class Sampler {
 public:
  Sampler(const Options& options, std::function<void(const Notice&)> on_notice);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // `start` is the instant that the writer's header gives as its start.
  RecordingId add_recording(std::unique_ptr<profile::RecordingWriter> writer,
                            Clock::time_point start);
  void add(TargetPtr target, RecordingId recording);

  // Waits for the next tick and takes it. Returns without a tick at `latest`; and, with false, if
  // `own_child` ends.
  bool tick(Clock::time_point latest);

  // Lets go of every thread. Call it before this process stops itself or stops ticking for long.
  void release_threads();

  // Processes dropped since the last call: they ended, or called exec and need inspecting anew.
  std::vector<pid_t> take_departures();
  // Children of the sampled processes. Only threads that ran since the last call are asked, so a
  // child may be listed once or many times.
  struct Child {
    pid_t pid;
    pid_t parent;
  };
  std::vector<Child> find_children();

  struct Counts {
    std::uint64_t ticks = 0;    // Those with at least one thread to sample.
    std::uint64_t samples = 0;  // One per thread and tick.
    std::uint64_t missed_ticks = 0;
  };
  [[nodiscard]] Counts counts() const;

  // Writes what is left and the ending, then destroys the writer. Its processes are dropped.
  void finish(RecordingId recording, bool complete);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pysample::sampler
