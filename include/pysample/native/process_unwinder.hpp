#pragma once

#include <functional>
#include <memory>
#include <unordered_set>
#include <vector>

#include "pysample/native/process_code.hpp"

namespace pysample::native {

// The memory that was copied together with a thread's stack, as earlier samples predicted it.
class PredictedMemory {
 public:
  // A read that was not predicted goes to the live process, and is predicted from then on.
  virtual os::Memory& memory() = 0;
  // How many reads have ever gone to the live process.
  [[nodiscard]] virtual std::uint64_t misses() const = 0;
  // Takes the copy again. True if the new copy shows the same Python calls as the first.
  virtual bool second_look_finds_same_calls() = 0;

 protected:
  ~PredictedMemory() = default;
};

struct NativeStack {
  std::vector<NativeFrame> frames;     // Innermost first.
  std::vector<const Module*> modules;  // Those that the frames are in, each once.

  void clear() {
    frames.clear();
    modules.clear();
  }
};

// Unwinds the stacks of one process, without opening any file. When a library is loaded at the
// address of an unloaded library, its frames never get the unloaded library's names.
class ProcessUnwinder {
 public:
  using ModuleTest = std::function<bool(const Module&)>;

  // Modules that pass `is_never_unloaded`, such as the interpreter, are not checked for
  // replacement.
  ProcessUnwinder(ModuleMap& modules, ModuleTest is_never_unloaded);

  // Replaces `result`, and leaves it empty if the modules of the frames remain in doubt. `beyond`
  // serves the stack outside the copy; pass it only while the thread is stopped, else null.
  Unwound unwind(const os::Registers& registers, const os::StackCopy& stack, os::Memory* beyond,
                 PredictedMemory& predicted, NativeStack& result);

  // Replaces `result` with the one frame of a function that the thread is known to be in, and
  // leaves it empty if the function's module remains in doubt.
  void locate(Address function, PredictedMemory& predicted, NativeStack& result);

  // Cheap enough to ask after every sample.
  [[nodiscard]] bool has_too_many_unloaded() const { return modules_.has_too_many_unloaded(); }
  // Forgets the modules that the process has unloaded, and returns a pointer that keeps them alive.
  // Call this between samples. Once that pointer is released, a new Module may be allocated at the
  // address of a retired Module.
  std::shared_ptr<void> retire_unloaded();

 private:
  bool fingerprints_hold(const NativeStack& stack, os::Memory& memory);
  bool trusts_late_fingerprints(const NativeStack& stack, PredictedMemory& predicted,
                                os::AddressSpace::TimePoint sampled);
  [[nodiscard]] bool may_be_replaced_soon(const NativeStack& stack,
                                          os::AddressSpace::TimePoint sampled) const;

  ModuleMap& modules_;
  ModuleTest is_never_unloaded_;
  ProcessCode code_;
  // The modules that were once found replaced. The process may have loaded them again since.
  std::unordered_set<const Module*> replaced_;
};

}  // namespace pysample::native
