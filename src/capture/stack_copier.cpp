#include "stack_copier.hpp"

#include <algorithm>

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

os::Address stack_pointer(const os::Registers& registers) {
  return registers.get(os::kArchitecture.stack_pointer).value_or(0);
}

os::Address lowest_used(const os::Registers& registers) {
  return stack_pointer(registers) - os::kArchitecture.red_zone;
}

os::Range stack_to_copy(os::Address start, os::Address known_top) {
  const bool top_applies = known_top > start + os::kArchitecture.red_zone &&
                           known_top - start <= MemoryCopy::kMaxStackBytes;
  return {start, top_applies ? known_top : start + MemoryCopy::kMaxStackBytes};
}

}  // namespace

StackCopier::Copied StackCopier::copy(const Subject& subject, const os::Registers* registers) {
  subject_ = subject;
  if (!options_.native) registers = nullptr;
  registers_ = registers != nullptr ? std::optional(*registers) : std::nullopt;
  unwound_.reset();
  has_moved_on_ = false;
  native_.clear();

  Target& target = *subject.target;
  Prediction& prediction = *subject.prediction;
  os::Range stack;
  if (registers != nullptr) {
    stack = stack_to_copy(lowest_used(*registers), prediction.stack.end);
  } else if (options_.native && !options_.nonblocking &&
             prediction.stack.size() < MemoryCopy::kMaxStackBytes) {
    stack = prediction.stack;
  }
  const MpiCurrentCall published =
      target.mpi_layer ? target.mpi_layer->current_call(subject.tid_inside) : MpiCurrentCall{};
  memory_.take(*subject.live, prediction.plan, stack, target.named_tasks.probe());
  if (!target.runs_same_program(memory_)) return Copied::OtherProgram;
  copy_.python.keeps_addresses = static_cast<bool>(options_.on_locals);
  if (!target.python.read(memory_, *subject.live, subject.tid_inside, copy_.python,
                          &prediction.frames))
    return Copied::Inconsistent;
  if (options_.on_locals) {
    os::CachedMemory objects(*subject.live);
    options_.on_locals(
        subject.tid, cpython::read_locals(objects, target.runtime.layout, copy_.python.addresses));
  }
  target.named_tasks.read(memory_, memory_.probed(), *subject.live, subject.tid_inside,
                          copy_.named_tasks, task_numbers_);
  loops_.clear();
  // A forked worker has its parent's loops, which stand still.
  if (subject.tid == target.pid && !target.is_fork && !options_.nonblocking)
    target.python.read_loops(memory_, *subject.live, copy_.python, loops_);
  copy_.mpi_call = target.mpi_calls.read(target, memory_, *subject.live, subject.tid_inside,
                                         copy_.python, published);
  read_operation();
  target.asyncio.read(memory_, subject.tid_inside, asyncio_tasks_);
  // A stack too big to copy may hold gigabytes of Fortran arrays. It is unwound now, while the
  // thread stands still, by reading only the words that unwinding needs.
  if (memory_.stack().bytes.size() == MemoryCopy::kMaxStackBytes) unwind(memory_.stack(), &memory_);
  return Copied::Consistent;
}

void StackCopier::read_operation() {
  copy_.called = nullptr;
  copy_.operation = {};
  // The operands of a thread that is never held change while they are read.
  if (!options_.native || options_.nonblocking || !copy_.mpi_call.empty()) return;
  Target& target = *subject_.target;
  const cpython::PackageAt package_at = [&target](os::Address code) {
    return target.package_at(code);
  };
  copy_.operation = target.python.operation(memory_, *subject_.live, copy_.python, package_at);
  const profile::CalledName* called =
      target.python.called_name(memory_, *subject_.live, copy_.python, package_at);
  if (called != nullptr && !called->package.empty()) copy_.called = called;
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

bool StackCopier::is_stack_of_snapshot() const {
  const os::StackCopy then{stack_pointer(snapshot_.registers), snapshot_.stack};
  os::Address end = std::min(then.range().end, memory_.stack().range().end);
  // Beyond the outermost frame lies memory that other threads and the kernel write to.
  if (const os::Address top = subject_.prediction->stack.end; top > then.start)
    end = std::min(end, top);
  return agree_on(then, memory_.stack(), {then.start, end});
}

bool StackCopier::use_snapshot(os::Address callee) {
  const os::Address sp = stack_pointer(snapshot_.registers);
  // Unwinding may take a second look, which replaces the copy of the stack.
  const std::vector<std::byte> later(memory_.stack().bytes.begin(), memory_.stack().bytes.end());
  const os::StackCopy now{memory_.stack().start, later};
  std::vector<std::byte>& bytes = snapshot_.stack;
  const os::Address end = sp + bytes.size();
  if (snapshot_.is_stack_cut && agree_on({sp, bytes}, now, {end - kOverlapBytes, end}))
    bytes.insert(bytes.end(), now.bytes.begin() + static_cast<std::ptrdiff_t>(end - now.start),
                 now.bytes.end());

  const Target& target = *subject_.target;
  const bool is_whole = native::is_whole(unwind({sp, bytes}, nullptr));
  return is_still_in_call({native_.frames,
                           is_whole,
                           {sp, bytes},
                           now,
                           !copy_.python.frames.empty(),
                           target.runtime.eval_loop,
                           callee,
                           [&target](const auto& module) { return target.is_interpreter(module); },
                           copy_.python.frames.empty() ? 0 : copy_.python.frames.front().anchor});
}

bool StackCopier::second_look_finds_same_calls() {
  // Copies in the same order would tend to tear in the same way.
  memory_.take_backwards(*subject_.live, subject_.prediction->plan);
  if (!subject_.target->python.read(memory_, *subject_.live, subject_.tid_inside, second_look_,
                                    &subject_.prediction->frames)) {
    return false;
  }
  has_moved_on_ = second_look_.instruction != copy_.python.instruction ||
                  second_look_.innermost_frame != copy_.python.innermost_frame;
  // The operands of a thread that has moved on may have been read after the call's end.
  if (has_moved_on_) {
    copy_.mpi_call = {};
    copy_.called = nullptr;
    copy_.operation = {};
  }
  const auto& first = copy_.python.frames;
  const auto& second = second_look_.frames;
  if (second_look_.has_idle_frame != copy_.python.has_idle_frame) return false;
  if (first.empty() || second.empty()) return first.size() == second.size();
  // The innermost frame may have moved on to another line.
  return first.front().function == second.front().function &&
         std::equal(first.begin() + 1, first.end(), second.begin() + 1, second.end());
}

cpython::Callee StackCopier::callee() {
  // The copied memory comes from the second look, when the frame may have been in another call.
  if (has_moved_on_) return cpython::kUnknownCallee;
  return subject_.target->python.callee(memory_, *subject_.live, copy_.python);
}

const std::string* StackCopier::method_name() {
  return subject_.target->python.called_method_name(memory_, *subject_.live, copy_.python);
}

void StackCopier::copy_stack_from(os::Address start, std::vector<std::byte>& bytes) {
  const os::Address end = subject_.prediction->stack.end;
  bytes.resize(start < end && end - start <= MemoryCopy::kMaxStackBytes ? end - start : 0);
  bytes.resize(memory_.read_some(start, bytes.data(), bytes.size()));
}

RawStack StackCopier::append_to(Batch& batch, const std::optional<os::SystemCall>& call) {
  if (registers_ && !unwound_) unwind(memory_.stack(), nullptr);
  const auto futex = call ? os::futex_address(*call) : std::nullopt;
  return append_stack(
      *subject_.target, copy_, native_,
      {.native_is_cut = unwound_ && !native::is_whole(*unwound_),
       .waits_for_gil = futex && !copy_.python.holds_gil && copy_.python.gil.contains(*futex),
       .waits_for_ever = futex && call->arguments[3] == 0},
      batch);
}

}  // namespace pysample::capture
