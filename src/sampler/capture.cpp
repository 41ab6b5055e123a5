#include "capture.hpp"

#include <algorithm>

#include <bit>
#include "pysample/os/system_calls.hpp"

namespace pysample::sampler {
namespace {

using native::Unwound;
using os::MemoryCopy;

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

Unwound Capture::unwind_with(os::Memory* beyond) {
  const Unwound result =
      target_->unwinder.unwind(*registers_, memory_.stack(), beyond, *this, native_);
  if (native::is_whole(result)) prediction_->stack_top = native_.frames.back().sp;
  return result;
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
  for (const native::Module* module : native_.modules) {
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
  stack.native = append(batch.native_frames, native_.frames);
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
  for (const auto& [location, sp] : native_.frames) {
    const bool is_hidden = &location == &native_.frames.front().location &&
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
