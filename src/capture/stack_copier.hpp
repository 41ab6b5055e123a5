#pragma once

#include <optional>

#include "pysample/capture/batch.hpp"
#include "pysample/capture/target.hpp"
#include "pysample/os/memory_copy.hpp"
#include "pysample/os/snapshot_event.hpp"

namespace pysample::capture {

// The memory that a thread's next sample will probably need, judging by its past samples.
struct Prediction {
  os::ReadPlan plan;
  cpython::FrameHistory frames;
  os::Range stack;  // From the lowest recent stack pointer to the outermost frame.
};

// Copies one thread's stacks while the thread stands still, and unwinds them afterwards, so that
// the thread waits only for the copy. All threads use the same buffers in turn.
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

  // Without `registers` there is no native stack. With `expects_registers` the predicted range of
  // the native stack is copied all the same, for a later `add_registers`.
  Copied copy(const Subject& subject, const os::Registers* registers, bool expects_registers);
  // Adds registers to the last copy, if the thread has not run since. Returns false if the copy
  // lacks the native stack.
  bool add_registers(const os::Registers& registers);
  // Tells one copy from all others.
  [[nodiscard]] std::uint64_t copy_number() const { return copy_number_; }
  void forget_copy() { ++copy_number_; }

  // Whether a second look finds the same calls. For a thread that cannot be held still.
  bool second_look_finds_same_calls() override;

  // The buffer for a snapshot. After a `copy` with the snapshot's registers, `use_snapshot` unwinds
  // the snapshot in place of the copied stack, and returns whether the thread is still in the same
  // call of `callee`.
  os::Snapshot& snapshot() { return snapshot_; }
  bool use_snapshot(os::Address callee);

  [[nodiscard]] const cpython::PythonStack& python() const { return python_; }
  // A hash of the Python frames and the innermost instruction.
  [[nodiscard]] std::uint64_t python_hash() const;
  cpython::Callee callee();
  [[nodiscard]] const std::vector<cpython::AsyncioTask>& asyncio_tasks() const {
    return asyncio_tasks_;
  }
  // As of the last append.
  [[nodiscard]] std::span<const native::NativeFrame> native() const { return native_.frames; }

  // `call` is the system call that the thread is in, if any.
  RawStack append_to(Batch& batch, const std::optional<os::SystemCall>& call);
  // For a thread in compiled code whose native stack is not known. `callee` may be 0.
  RawStack append_with_gap(Batch& batch, os::Address callee, bool is_built_in);

 private:
  os::Memory& memory() override { return memory_; }
  [[nodiscard]] std::uint64_t misses() const override { return memory_.misses(); }
  native::Unwound unwind(const os::StackCopy& stack, os::Memory* beyond);
  RawStack append_frames(Batch& batch, RawStack stack);
  [[nodiscard]] std::uint64_t hash_of(const RawStack& stack) const;

  const Options& options_;
  RawMpiCall mpi_call_;
  os::MemoryCopy memory_;
  Subject subject_;
  std::uint64_t copy_number_ = 0;
  std::optional<os::Registers> registers_;
  std::optional<native::Unwound> unwound_;
  cpython::PythonStack python_, second_look_;
  bool has_moved_on_ = false;  // Between the two looks, to another instruction.
  std::vector<cpython::AsyncioTask> asyncio_tasks_;
  NamedTasks::Stack named_tasks_;
  native::NativeStack native_;
  os::Snapshot snapshot_;
};

}  // namespace pysample::capture
