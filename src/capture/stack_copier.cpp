#include "stack_copier.hpp"

#include <algorithm>
#include <bit>

#include "pysample/os/system_calls.hpp"
#include "snapshot_check.hpp"

namespace pysample::capture {
namespace {

using native::Unwound;
using os::MemoryCopy;

// The predicted stack reaches this far beneath the deepest recent sample, and shrinks a little with
// each sample that needs less. Needless bytes cost far less than a second system call.
constexpr os::Address kStackMargin = 256;
constexpr os::Address kStackShrink = 4;
// A truncated snapshot is extended from a later copy only if its last bytes, this many, match.
constexpr std::size_t kOverlapBytes = 1024;

os::Address lowest_used(const os::Registers& registers) {
  return registers.get(os::kArchitecture.stack_pointer).value_or(0) - os::kArchitecture.red_zone;
}

os::Range stack_to_copy(os::Address start, os::Address known_top) {
  const bool top_applies = known_top > start + os::kArchitecture.red_zone &&
                           known_top - start <= MemoryCopy::kMaxStackBytes;
  return {start, top_applies ? known_top : start + MemoryCopy::kMaxStackBytes};
}

// A 64-bit hash that takes two words at a time, by folding their wide product.
class Hash {
 public:
  void mix(std::uint64_t first, std::uint64_t second) {
    const auto product = static_cast<__uint128_t>(value_ ^ first) * (second ^ 0xD6E8FEB86659FD93);
    value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }
  void mix(std::span<const cpython::PythonFrame> frames) {
    for (const auto& [function, line, anchor] : frames)
      mix(reinterpret_cast<std::uintptr_t>(function) ^ std::rotl(std::uint64_t{line}, 44), anchor);
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0x9E3779B97F4A7C15;
};

}  // namespace

StackCopier::Copied StackCopier::copy(const Subject& subject, const os::Registers* registers,
                                      bool expects_registers) {
  subject_ = subject;
  ++copy_number_;
  registers_ = registers != nullptr ? std::optional(*registers) : std::nullopt;
  unwound_.reset();
  has_moved_on_ = false;
  native_.clear();

  Target& target = *subject.target;
  Prediction& prediction = *subject.prediction;
  os::Range stack;
  if (registers != nullptr) {
    stack = stack_to_copy(lowest_used(*registers), prediction.stack.end);
  } else if (expects_registers && prediction.stack.size() < MemoryCopy::kMaxStackBytes) {
    stack = prediction.stack;
  }
  const MpiCurrentCall published =
      target.mpi_layer ? target.mpi_layer->current_call(subject.tid_inside) : MpiCurrentCall{};
  memory_.take(*subject.live, prediction.plan, stack, target.named_tasks.probe());
  if (!target.runs_same_program(memory_)) return Copied::OtherProgram;
  python_.keeps_addresses = static_cast<bool>(options_.on_locals);
  if (!target.python.read(memory_, *subject.live, subject.tid_inside, python_, &prediction.frames))
    return Copied::Inconsistent;
  if (options_.on_locals) {
    os::CachedMemory objects(*subject.live);
    options_.on_locals(subject.tid,
                       cpython::read_locals(objects, target.runtime.layout, python_.addresses));
  }
  target.named_tasks.read(memory_, memory_.probed(), *subject.live, subject.tid_inside,
                          named_tasks_);
  mpi_call_ =
      target.mpi_calls.read(target, memory_, *subject.live, subject.tid_inside, python_, published);
  target.asyncio.read(memory_, subject.tid_inside, asyncio_tasks_);
  // A stack too big to copy may hold gigabytes of Fortran arrays. It is unwound now, while the
  // thread stands still, by reading only the words that unwinding needs.
  if (memory_.stack().bytes.size() == MemoryCopy::kMaxStackBytes) unwind(memory_.stack(), &memory_);
  return Copied::Consistent;
}

bool StackCopier::add_registers(const os::Registers& registers) {
  const os::Range copied = memory_.stack().range();
  if (copied != subject_.prediction->stack || !copied.contains(lowest_used(registers)))
    return false;
  registers_ = registers;
  return true;
}

Unwound StackCopier::unwind(const os::StackCopy& stack, os::Memory* beyond) {
  unwound_ = subject_.target->unwinder.unwind(*registers_, stack, beyond, *this, native_);
  if (native::is_whole(*unwound_)) {
    os::Range& predicted = subject_.prediction->stack;
    const os::Range used{lowest_used(*registers_) - kStackMargin, native_.frames.back().sp};
    predicted = used.end == predicted.end
                    ? os::Range{std::min(used.start, predicted.start + kStackShrink), used.end}
                    : used;
  }
  return *unwound_;
}

bool StackCopier::use_snapshot(os::Address callee) {
  const os::Address sp = snapshot_.registers.get(os::kArchitecture.stack_pointer).value_or(0);
  // Unwinding may take a second look, which replaces the copy of the stack.
  const std::vector<std::byte> later(memory_.stack().bytes.begin(), memory_.stack().bytes.end());
  const os::StackCopy now{memory_.stack().start, later};
  std::vector<std::byte>& bytes = snapshot_.stack;
  const os::Address end = sp + bytes.size();
  if (snapshot_.is_stack_cut && agree_on({sp, bytes}, now, {end - kOverlapBytes, end}))
    bytes.insert(bytes.end(), later.begin() + static_cast<std::ptrdiff_t>(end - now.start),
                 later.end());

  const Target& target = *subject_.target;
  const bool is_whole = native::is_whole(unwind({sp, bytes}, nullptr));
  return is_still_in_call({native_.frames,
                           is_whole,
                           {sp, bytes},
                           now,
                           !python_.frames.empty(),
                           target.runtime.eval_loop,
                           callee,
                           [&target](const auto& module) { return target.is_interpreter(module); },
                           python_.frames.empty() ? 0 : python_.frames.front().anchor});
}

bool StackCopier::second_look_finds_same_calls() {
  // Copies in the same order would tend to tear in the same way.
  memory_.take_backwards(*subject_.live, subject_.prediction->plan);
  if (!subject_.target->python.read(memory_, *subject_.live, subject_.tid_inside, second_look_,
                                    &subject_.prediction->frames)) {
    return false;
  }
  has_moved_on_ = second_look_.instruction != python_.instruction ||
                  second_look_.innermost_frame != python_.innermost_frame;
  // The operands of a thread that has moved on may have been read after the call's end.
  if (has_moved_on_) mpi_call_ = {};
  const auto& first = python_.frames;
  const auto& second = second_look_.frames;
  if (second_look_.has_idle_frame != python_.has_idle_frame) return false;
  if (first.empty() || second.empty()) return first.size() == second.size();
  // The innermost frame may have moved on to another line.
  return first.front().function == second.front().function &&
         std::equal(first.begin() + 1, first.end(), second.begin() + 1, second.end());
}

cpython::Callee StackCopier::callee() {
  // The copied memory comes from the second look, when the frame may have been in another call.
  if (has_moved_on_) return cpython::kUnknownCallee;
  return subject_.target->python.callee(memory_, *subject_.live, python_);
}

std::uint64_t StackCopier::python_hash() const {
  Hash hash;
  hash.mix(python_.frames);
  hash.mix(python_.frames.empty() ? 0 : python_.instruction, 0);
  return hash.value();
}

RawStack StackCopier::append_to(Batch& batch, const std::optional<os::SystemCall>& call) {
  if (registers_ && !unwound_) unwind(memory_.stack(), nullptr);
  const auto futex = call ? os::futex_address(*call) : std::nullopt;
  return append_frames(
      batch, {.native_is_cut = unwound_ && !native::is_whole(*unwound_),
              .waits_for_gil = futex && !python_.holds_gil && python_.gil.contains(*futex),
              .waits_for_ever = futex && call->arguments[3] == 0});
}

RawStack StackCopier::append_with_gap(Batch& batch, os::Address callee, bool is_built_in) {
  native_.clear();
  Target& target = *subject_.target;
  const std::string* name =
      is_built_in ? target.python.called_method_name(memory_, *subject_.live, python_) : nullptr;
  if (callee != 0) target.unwinder.locate(callee, *this, native_);
  return append_frames(batch, {.method_name = name, .native_is_unread = true});
}

RawStack StackCopier::append_frames(Batch& batch, RawStack stack) {
  Target& target = *subject_.target;
  for (const native::Module* module : native_.modules)
    batch.urgent = target.modules_seen.insert(module).second || batch.urgent;
  stack.too_deep = python_.too_deep;
  stack.holds_gil = python_.holds_gil;
  stack.collecting = python_.collecting;
  stack.mpi_call_identity = mpi_call_.identity;
  if (!mpi_call_.empty()) {
    stack.mpi_call = {static_cast<std::uint32_t>(batch.mpi_calls.size()), 1};
    batch.mpi_calls.push_back(mpi_call_);
  }
  const std::uint64_t hash = hash_of(stack);
  stack.slot = static_cast<std::uint16_t>(hash % kStackSlots);
  stack.is_repeat = std::exchange(target.stack_hashes[stack.slot], hash) == hash;
  if (stack.is_repeat) return stack;
  stack.named_tasks = append(batch.task_names, named_tasks_);
  stack.native = append(batch.native_frames, native_.frames);
  stack.python = append(batch.python_frames, python_.frames);
  return stack;
}

// Hashes everything that the names of the frames depend on. The interpreter's frames are hidden, so
// an innermost frame in the interpreter counts by its function and not by its instruction.
std::uint64_t StackCopier::hash_of(const RawStack& stack) const {
  const Target& target = *subject_.target;
  Hash hash;
  for (const auto& [location, sp, is_unknown] : native_.frames) {
    const bool is_hidden = &location == &native_.frames.front().location &&
                           location.module == target.runtime.module &&
                           target.is_only_python(*location.module);
    hash.mix((is_hidden ? location.function : location.pc) ^
                 std::rotl(reinterpret_cast<std::uintptr_t>(location.module), 24),
             sp);
  }
  hash.mix(python_.frames);
  hash.mix(reinterpret_cast<std::uintptr_t>(stack.method_name),
           mpi_call_.is_in_layer() ? mpi_call_.published.function + 1 : 0);
  for (const std::string* name : named_tasks_) hash.mix(reinterpret_cast<std::uintptr_t>(name), 1);
  for (const bool flag : {stack.native_is_cut, stack.native_is_unread, stack.too_deep,
                          stack.waits_for_gil, stack.collecting}) {
    hash.mix(flag ? 1 : 2, 0);
  }
  return hash.value();
}

}  // namespace pysample::capture
