#include "capture.hpp"

#include <algorithm>

#include <bit>
#include "pysample/os/system_calls.hpp"

namespace pysample::sampler {
namespace {

using native::Unwound;
using os::MemoryCopy;

// After a change of the memory map, more are likely.
constexpr std::chrono::milliseconds kUnsettledFor{100};

os::Range stack_to_copy(os::Address sp, os::Address known_top) {
  const os::Address start = sp - os::kArchitecture.red_zone;
  const bool top_applies = known_top > sp && known_top - start <= MemoryCopy::kMaxStackBytes;
  return {start, top_applies ? known_top : start + MemoryCopy::kMaxStackBytes};
}

}  // namespace

Capture::Copied Capture::copy(Target& target, pid_t tid, pid_t tid_inside,
                              const os::ThreadContext* context, Prediction& prediction) {
  target_ = &target;
  tid_ = tid;
  tid_inside_ = tid_inside;
  prediction_ = &prediction;
  registers_ = context != nullptr ? std::optional(context->registers) : std::nullopt;
  unwound_.reset();
  native_.clear();
  modules_.clear();

  memory_.take(
      tid, prediction.plan,
      context != nullptr ? stack_to_copy(context->sp(), prediction.stack_top) : os::Range{},
      target.named_tasks.probe());
  if (!target.runs_same_program(memory_)) return Copied::OtherProgram;
  os::ProcessMemory live(tid);
  python_.keeps_addresses = static_cast<bool>(options_.on_locals);
  if (!target.python.read(memory_, live, tid_inside, python_, &prediction.frames))
    return Copied::Inconsistent;
  if (options_.on_locals) {
    os::CachedMemory objects(live);
    options_.on_locals(tid,
                       cpython::read_locals(objects, target.runtime.layout, python_.addresses));
  }
  target.named_tasks.read(memory_, memory_.probed(), live, tid_inside, named_tasks_);
  target.tasks.read(memory_, tid_inside, tasks_);
  // Such a stack may be gigabytes of Fortran arrays. Only the words that unwinding needs are read.
  if (memory_.stack().bytes.size() == MemoryCopy::kMaxStackBytes) unwound_ = unwind_with(&memory_);
  return Copied::Consistent;
}

Unwound Capture::unwind() {
  if (!unwound_) unwound_ = registers_ ? unwind_with(nullptr) : Unwound::Whole;
  return *unwound_;
}

// A library that was loaded where another one had been must not be shown under that one's names.
Unwound Capture::unwind_with(os::Memory* beyond) {
  native::ProcessCode& code = target_->code;
  native::ModuleMap& map = *target_->modules;
  const std::uint64_t misses = memory_.misses();
  const auto lately = Clock::now() - kUnsettledFor;
  for (int attempt = 0; attempt < 2; ++attempt) {
    code.tidy();
    const Unwound result = native::unwind(*registers_, memory_.stack(), beyond, code, native_);
    if (!modules_are_current() || !map.confirm_new_modules()) {
      native_.clear();
      code.forget_everything();
      continue;
    }
    // A fingerprint that was not predicted is read after the thread has gone on. Where libraries
    // come and go, that one counts only if a second look finds it along with the same calls.
    const bool is_late = beyond == nullptr && memory_.misses() != misses;
    const bool is_doubtful = is_late && (map.changed() > lately || has_replaced_module());
    if (is_doubtful && !(is_confirmed() && modules_are_current())) break;
    if (native::is_whole(result)) prediction_->stack_top = native_.back().sp;
    return result;
  }
  native_.clear();
  modules_.clear();
  return Unwound::Cut;
}

bool Capture::has_replaced_module() const {
  return std::ranges::any_of(
      modules_, [this](const auto* module) { return target_->modules_replaced.contains(module); });
}

bool Capture::modules_are_current() {
  modules_.clear();
  const native::Module* previous = nullptr;
  for (const native::NativeFrame& frame : native_) {
    const native::Module* module = frame.location.module;
    if (std::exchange(previous, module) == module) continue;
    if (std::find(modules_.begin(), modules_.end(), module) != modules_.end()) continue;
    modules_.push_back(module);
    if (module->is_c_library || target_->is_interpreter(*module)) continue;
    if (module->fingerprint.holds_in(memory_)) continue;
    target_->modules_replaced.insert(module);
    return false;
  }
  return true;
}

bool Capture::is_confirmed() {
  // Copies in the same order would tend to tear in the same way.
  memory_.take_backwards(tid_, prediction_->plan);
  os::ProcessMemory live(tid_);
  if (!target_->python.read(memory_, live, tid_inside_, second_look_, &prediction_->frames))
    return false;
  const auto& first = python_.frames;
  const auto& second = second_look_.frames;
  if (second_look_.has_idle_frame != python_.has_idle_frame) return false;
  if (first.empty() || second.empty()) return first.size() == second.size();
  // The innermost frame may have moved on to another line.
  return first.front().function == second.front().function &&
         std::equal(first.begin() + 1, first.end(), second.begin() + 1, second.end());
}

RawStack Capture::append_to(Batch& batch, const std::optional<os::SystemCall>& call) {
  const bool is_cut = !native::is_whole(unwind());
  for (const native::Module* module : modules_) {
    batch.urgent = target_->modules_seen.insert(module).second || batch.urgent;
  }
  const auto futex = call ? os::futex_address(*call) : std::nullopt;
  RawStack stack{.native_is_cut = is_cut,
                 .too_deep = python_.too_deep,
                 .holds_gil = python_.holds_gil,
                 .waits_for_gil = futex && !python_.holds_gil && python_.gil.contains(*futex),
                 .waits_for_ever = futex && call->arguments[3] == 0,
                 .collecting = python_.collecting};
  const std::uint64_t hash = hash_of(stack);
  stack.slot = static_cast<std::uint16_t>(hash % kStackSlots);
  stack.is_repeat = std::exchange(target_->stack_hashes[stack.slot], hash) == hash;
  if (stack.is_repeat) return stack;
  stack.named_tasks = append(batch.task_names, named_tasks_);
  stack.native = append(batch.native_frames, native_);
  stack.python = append(batch.python_frames, python_.frames);
  return stack;
}

// Of all that naming depends on. Where in its function the interpreter is, is not part of that.
std::uint64_t Capture::hash_of(const RawStack& stack) const {
  std::uint64_t hash = 0x9E3779B97F4A7C15;
  const auto mix = [&hash](std::uint64_t first, std::uint64_t second) {
    const auto product = static_cast<__uint128_t>(hash ^ first) * (second ^ 0xD6E8FEB86659FD93);
    hash = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  };
  for (const auto& [location, sp] : native_) {
    const bool is_hidden = &location == &native_.front().location &&
                           location.module == target_->runtime.module &&
                           target_->is_only_python(*location.module);
    mix((is_hidden ? location.function : location.pc) ^
            std::rotl(reinterpret_cast<std::uintptr_t>(location.module), 24),
        sp);
  }
  for (const auto& [function, line, anchor] : python_.frames)
    mix(reinterpret_cast<std::uintptr_t>(function) ^ std::rotl(std::uint64_t{line}, 44), anchor);
  for (const std::string* name : named_tasks_) mix(reinterpret_cast<std::uintptr_t>(name), 1);
  for (const bool flag :
       {stack.native_is_cut, stack.too_deep, stack.waits_for_gil, stack.collecting})
    mix(flag ? 1 : 2, 0);
  return hash;
}

}  // namespace pysample::sampler
