#pragma once

#include <optional>

#include "pysample/os/memory_copy.hpp"
#include "pysample/os/snapshot_event.hpp"
#include "thread_copy.hpp"

namespace pysample::capture {

// The memory that a thread's next sample will probably need, judging by its past samples.
struct Prediction {
  os::ReadPlan plan;
  cpython::FrameHistory frames;
  os::Range stack;  // From the lowest recent stack pointer to the outermost frame.
};

// Copies one thread's stacks while the thread stands still, and unwinds them afterwards, so that
// the thread waits only for the copy. All threads of a station use the same buffers in turn.
class StackCopier final : native::PredictedMemory {
 public:
  struct Subject {
    Target* target = nullptr;
    os::Memory* live = nullptr;
    pid_t tid = 0;
    pid_t tid_inside = 0;
    Prediction* prediction = nullptr;
  };
  enum class Copied { Consistent, Inconsistent, OtherProgram };

  explicit StackCopier(const Options& options) : options_(options) {}

  // Without `registers` there are no native frames.
  Copied copy(const Subject& subject, const os::Registers* registers);

  // Whether a second look finds the same calls. For a thread that cannot be held still.
  bool second_look_finds_same_calls() override;

  // The buffer for a snapshot. The next two functions follow a `copy` with its registers.
  os::Snapshot& snapshot() { return snapshot_; }
  // Whether the copied stack is still that of the snapshot.
  [[nodiscard]] bool is_stack_of_snapshot() const;
  // Unwinds the snapshot in place of the copied stack, and returns whether the thread is still in
  // the same call of `callee`.
  bool use_snapshot(os::Address callee);

  // These describe the last copy.
  [[nodiscard]] const ThreadCopy& last_copy() const { return copy_; }
  [[nodiscard]] const cpython::PythonStack& python() const { return copy_.python; }
  [[nodiscard]] const std::vector<cpython::AsyncioTask>& asyncio_tasks() const {
    return asyncio_tasks_;
  }
  [[nodiscard]] const std::vector<cpython::LoopPosition>& loops() const { return loops_; }
  // One for each of the copy's named tasks.
  [[nodiscard]] const std::vector<std::uint64_t>& task_numbers() const { return task_numbers_; }
  cpython::Callee callee();
  const std::string* method_name();
  // The native stack from `start` to its outermost frame. Empty if that frame's place is not known.
  void copy_stack_from(os::Address start, std::vector<std::byte>& bytes);
  // As of the last append.
  [[nodiscard]] std::span<const native::NativeFrame> native() const { return native_.frames; }

  // `call` is the system call that the thread is blocked in, if any.
  RawStack append_to(Batch& batch, const std::optional<os::SystemCall>& call);

 private:
  os::Memory& memory() override { return memory_; }
  [[nodiscard]] std::uint64_t misses() const override { return memory_.misses(); }
  void read_operation();
  native::Unwound unwind(const os::StackCopy& stack, os::Memory* beyond);

  const Options& options_;
  os::MemoryCopy memory_;
  Subject subject_;
  ThreadCopy copy_;
  std::optional<os::Registers> registers_;
  std::optional<native::Unwound> unwound_;
  cpython::PythonStack second_look_;
  bool has_moved_on_ = false;  // Between the two looks, to another instruction.
  std::vector<cpython::AsyncioTask> asyncio_tasks_;
  std::vector<cpython::LoopPosition> loops_;
  std::vector<std::uint64_t> task_numbers_;
  native::NativeStack native_;
  os::Snapshot snapshot_;
};

}  // namespace pysample::capture
