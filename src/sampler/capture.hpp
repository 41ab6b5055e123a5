#pragma once

#include <optional>
#include <unordered_set>

#include "batch.hpp"
#include "pysample/os/memory_copy.hpp"
#include "target.hpp"

namespace pysample::sampler {

// What one thread's past samples have taught about where its next one lies.
struct Prediction {
  os::ReadPlan plan;
  cpython::FrameHistory frames;
  os::Address stack_top = 0;
};

// One sample of one thread, in two steps: `copy` while the thread holds still, which is all that it
// waits for, and `unwind` afterwards. Its buffers serve every thread in turn.
class Capture final : native::PredictedMemory {
 public:
  explicit Capture(const Options& options) : options_(options) {}

  enum class Copied { Consistent, Inconsistent, OtherProgram };

  // Without `context` there is no native stack.
  Copied copy(Target& target, pid_t tid, pid_t tid_inside, const os::ThreadContext* context,
              Prediction& prediction);
  native::Unwound unwind();

  // Whether a second look finds the same calls. For a thread that cannot be held still.
  bool is_confirmed();

  // `call` is the system call that the thread is in, if any.
  RawStack append_to(Batch& batch, const std::optional<os::SystemCall>& call);
  [[nodiscard]] const cpython::PythonStack& python() const { return python_; }
  [[nodiscard]] const std::vector<cpython::SuspendedTask>& tasks() const { return tasks_; }

 private:
  native::Unwound unwind_with(os::Memory* beyond);
  os::Memory& memory() override { return memory_; }
  [[nodiscard]] std::uint64_t misses() const override { return memory_.misses(); }
  bool second_look_finds_same_calls() override { return is_confirmed(); }
  [[nodiscard]] std::uint64_t hash_of(const RawStack& stack) const;

  const Options& options_;
  os::MemoryCopy memory_;
  Target* target_ = nullptr;
  pid_t tid_ = 0, tid_inside_ = 0;
  Prediction* prediction_ = nullptr;
  std::optional<os::Registers> registers_;
  std::optional<native::Unwound> unwound_;
  cpython::PythonStack python_, second_look_;
  std::vector<cpython::SuspendedTask> tasks_;
  NamedTasks::Stack named_tasks_;
  native::NativeStack native_;
};

}  // namespace pysample::sampler
