// What the capture thread hands to the recorder: addresses, not yet names.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "pysample/capture/memory_tables.hpp"
#include "pysample/capture/mpi_calls.hpp"
#include "pysample/capture/options.hpp"
#include "pysample/cpython/stack_reader.hpp"
#include "pysample/native/unwinder.hpp"
#include "pysample/profile/gpu.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::capture {

using RecordingId = std::size_t;
using TickNumber = std::uint64_t;
using ThreadKey = std::uint64_t;  // Never reused, unlike the kernel's ids.

inline constexpr std::uint16_t kStackSlots = 2048;

struct Slice {
  std::uint32_t start = 0;
  std::uint32_t count = 0;
};

template <typename T>
Slice append(std::vector<T>& all, const std::vector<T>& more) {
  const Slice slice{static_cast<std::uint32_t>(all.size()),
                    static_cast<std::uint32_t>(more.size())};
  all.insert(all.end(), more.begin(), more.end());
  return slice;
}

struct RawStack {
  Slice native, python, named_tasks;    // In the batch's frames.
  Slice mpi_call;                       // In the batch's calls: one or none.
  std::uint64_t mpi_call_identity = 0;  // See RawMpiCall.
  // The name of the called built-in method, for when several methods share one C function.
  const std::string* method_name = nullptr;
  // The library's compiled function that the innermost frame calls.
  const profile::CalledName* called = nullptr;
  cpython::SeenOperation operation;
  bool native_is_cut = false;
  // The thread is in compiled code. Within the innermost Python frame, `native` holds at most the
  // function that Python called.
  bool native_is_unread = false;
  bool too_deep = false;
  bool unreadable = false;
  bool holds_gil = false;
  bool waits_for_gil = false;
  bool waits_for_ever = false;
  bool collecting = false;
  bool is_task = false;
  // The capture thread and the recorder both cache recent stacks by slot. A stack that repeats the
  // last one in its slot is sent without frames. kStackSlots means that the stack is not cached.
  std::uint16_t slot = kStackSlots;
  bool is_repeat = false;
};

// A change to one thread, which holds from `tick` on. A late sample comes after later ticks, and
// the last update for a tick counts.
struct Update {
  enum class Kind : std::uint8_t { Stack, State, End, Pause, Resume };
  Kind kind;
  profile::ThreadState state;
  TickNumber tick;
  ThreadKey thread;
  RawStack stack;
};

struct Batch {
  struct Tick {
    TickNumber number;
    Clock::time_point time;
    std::uint64_t missed_before;
    std::uint32_t skipped_before;  // To stay within the budget.
  };
  struct NewProcess {
    std::shared_ptr<const Target> target;
    RecordingId recording;
  };
  struct NewThread {
    ThreadKey key;
    const Target* target;
    pid_t tid;
  };

  // It may come in a later batch than its tick.
  struct Reading {
    TickNumber tick;
    const Target* target;
    std::variant<profile::Usage, profile::Limits, profile::Competitor, profile::MpiCounts,
                 RawAllocations>
        value;
  };

  // These may come after the thread's end.
  struct ThreadTimes {
    const Target* target;
    ThreadKey thread;
    profile::ThreadTimes times;
  };

  struct GpuReading {
    TickNumber tick;
    RecordingId recording;
    profile::GpuReading value;
  };

  // How far one thread's loops and named tasks have come. The slices are of the lists below.
  struct Progress {
    TickNumber tick;
    ThreadKey thread;
    Slice loops, tasks;
  };
  struct NumberedTask {
    const std::string* name;
    std::uint64_t number;
  };

  // Functions or modules that later batches no longer point at.
  struct Retired {
    const Target* target;
    std::shared_ptr<void> owner;
  };

  std::vector<NewProcess> new_processes;
  std::vector<NewThread> new_threads;
  std::vector<std::pair<ThreadKey, std::string>> thread_names;
  std::vector<Tick> ticks;
  std::vector<Update> updates;
  std::vector<Reading> readings;
  std::vector<GpuReading> gpu_readings;
  std::vector<ThreadTimes> thread_times;
  std::vector<native::NativeFrame> native_frames;
  std::vector<cpython::PythonFrame> python_frames;
  std::vector<const std::string*> task_names;
  std::vector<RawMpiCall> mpi_calls;
  std::vector<Progress> progress;
  std::vector<cpython::LoopPosition> loops;
  std::vector<NumberedTask> tasks;
  std::vector<Retired> retired;
  std::vector<const Target*> ended_processes;
  TickNumber settled_before = 0;  // Earlier ticks get no more updates.
  // Hand over at once: a stack has a new module, whose symbols may vanish with the process.
  bool urgent = false;

  // Whether to flush the recordings. Most batches do not, since small chunks compress badly.
  bool flush = false;

  [[nodiscard]] std::size_t bytes() const {
    return ticks.size() * sizeof(Tick) + updates.size() * sizeof(Update) +
           native_frames.size() * sizeof(native::NativeFrame) +
           python_frames.size() * sizeof(cpython::PythonFrame) +
           mpi_calls.size() * sizeof(RawMpiCall) + progress.size() * sizeof(Progress) +
           loops.size() * sizeof(cpython::LoopPosition) + tasks.size() * sizeof(NumberedTask);
  }

  // Moves all that the threads of one process have added to `other` to the end of this batch.
  void take_samples_of(Batch& other);

  // Keeps the memory, so that a tick allocates nothing.
  void clear() {
    new_processes.clear();
    new_threads.clear();
    thread_names.clear();
    ticks.clear();
    updates.clear();
    readings.clear();
    gpu_readings.clear();
    thread_times.clear();
    native_frames.clear();
    python_frames.clear();
    task_names.clear();
    mpi_calls.clear();
    progress.clear();
    loops.clear();
    tasks.clear();
    retired.clear();
    ended_processes.clear();
    urgent = flush = false;
  }
};

// Takes the capture thread's batches. Neither call may block.
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  // Leaves `batch` empty.
  virtual void hand_over(Batch& batch) = 0;
  // The size of the batches that are still to be written.
  [[nodiscard]] virtual std::size_t backlog_bytes() const = 0;
};

}  // namespace pysample::capture
