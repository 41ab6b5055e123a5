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

// Unwinds the stacks of one process, and makes sure that a library that was loaded where another
// one had been is never shown under that one's names. It opens no file.
class ProcessUnwinder {
 public:
  using ModuleTest = std::function<bool(const Module&)>;

  // `is_never_unloaded` spares the check of modules such as the interpreter's.
  ProcessUnwinder(ModuleMap& modules, ModuleTest is_never_unloaded);

  // Replaces `result`, and leaves it empty if the modules of the frames remain in doubt. `beyond`
  // serves the stack outside the copy; pass it only while the thread is stopped, else null.
  Unwound unwind(const os::Registers& registers, const os::StackCopy& stack, os::Memory* beyond,
                 PredictedMemory& predicted, NativeStack& result);

  // Cheap enough to ask after every sample.
  [[nodiscard]] bool has_too_many_unloaded() const { return modules_.has_too_many_unloaded(); }
  // Forgets the modules that the process no longer has, and returns their owner. Call it between
  // samples. Once the owner is freed, a new module may get the address of one of them.
  std::shared_ptr<void> retire_unloaded();

 private:
  bool fingerprints_hold(const NativeStack& stack, os::Memory& memory);
  [[nodiscard]] bool may_be_replaced_soon(const NativeStack& stack,
                                          os::AddressSpace::TimePoint sampled) const;

  ModuleMap& modules_;
  ModuleTest is_never_unloaded_;
  ProcessCode code_;
  // The modules that were once found replaced. The process may have loaded them again since.
  std::unordered_set<const Module*> replaced_;
};

}  // namespace pysample::native
