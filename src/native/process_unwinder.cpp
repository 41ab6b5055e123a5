#include "pysample/native/process_unwinder.hpp"

#include <algorithm>
#include <utility>

namespace pysample::native {
namespace {

// For this long after a change of the memory map, further changes are likely.
constexpr std::chrono::milliseconds kUnsettledFor{100};
// The first attempt may use outdated caches. The second starts from a new memory map.
constexpr int kAttempts = 2;

void list_modules(NativeStack& stack) {
  const Module* previous = nullptr;
  for (const NativeFrame& frame : stack.frames) {
    const Module* module = frame.location.module;
    if (std::exchange(previous, module) == module) continue;
    if (std::ranges::find(stack.modules, module) == stack.modules.end())
      stack.modules.push_back(module);
  }
}

}  // namespace

ProcessUnwinder::ProcessUnwinder(ModuleMap& modules, ModuleTest is_never_unloaded)
    : modules_(modules), is_never_unloaded_(std::move(is_never_unloaded)), code_(modules) {}

Unwound ProcessUnwinder::unwind(const os::Registers& registers, const os::StackCopy& stack,
                                os::Memory* beyond, PredictedMemory& predicted,
                                NativeStack& result) {
  const std::uint64_t misses = predicted.misses();
  const auto sampled = modules_.space().now();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    result.clear();
    code_.begin_stack();
    const Unwound unwound = native::unwind(registers, stack, beyond, code_, result.frames);
    list_modules(result);
    if (!fingerprints_hold(result, predicted.memory()) || !modules_.confirm_new_modules()) {
      modules_.refresh();
      code_.clear();
      continue;
    }
    const bool was_read_late = beyond == nullptr && predicted.misses() != misses;
    if (!was_read_late || trusts_late_fingerprints(result, predicted, sampled)) return unwound;
    break;
  }
  result.clear();
  return Unwound::Cut;
}

void ProcessUnwinder::locate(Address function, PredictedMemory& predicted, NativeStack& result) {
  const std::uint64_t misses = predicted.misses();
  const auto sampled = modules_.space().now();
  result.clear();
  if (!modules_.is_code(function)) modules_.refresh();
  const Module* module = modules_.find(function);
  if (module == nullptr || !modules_.confirm_new_modules()) return;
  result.frames.push_back({{module, function, function}});
  result.modules.push_back(module);
  if (!fingerprints_hold(result, predicted.memory())) {
    modules_.refresh();
    result.clear();
  } else if (predicted.misses() != misses &&
             !trusts_late_fingerprints(result, predicted, sampled)) {
    result.clear();
  }
}

// A fingerprint that was not predicted is read after the thread has resumed. If libraries are being
// loaded and unloaded, that fingerprint is trusted only if a second copy of the memory shows the
// same fingerprint together with the same Python calls.
bool ProcessUnwinder::trusts_late_fingerprints(const NativeStack& stack, PredictedMemory& predicted,
                                               os::AddressSpace::TimePoint sampled) {
  return !may_be_replaced_soon(stack, sampled) ||
         (predicted.second_look_finds_same_calls() && fingerprints_hold(stack, predicted.memory()));
}

bool ProcessUnwinder::fingerprints_hold(const NativeStack& stack, os::Memory& memory) {
  for (const Module* module : stack.modules) {
    if (module->is_c_library || is_never_unloaded_(*module)) continue;
    if (module->fingerprint.holds_in(memory)) continue;
    replaced_.insert(module);
    return false;
  }
  return true;
}

bool ProcessUnwinder::may_be_replaced_soon(const NativeStack& stack,
                                           os::AddressSpace::TimePoint sampled) const {
  return modules_.changed() > sampled - kUnsettledFor ||
         std::ranges::any_of(stack.modules,
                             [this](const Module* module) { return replaced_.contains(module); });
}

std::shared_ptr<void> ProcessUnwinder::retire_unloaded() {
  auto retired = modules_.take_unloaded();
  for (const auto& module : retired) replaced_.erase(module.get());
  code_.clear();
  return std::make_shared<decltype(retired)>(std::move(retired));
}

}  // namespace pysample::native
