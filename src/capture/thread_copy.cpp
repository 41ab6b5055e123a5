#include "thread_copy.hpp"

#include "hash.hpp"

namespace pysample::capture {
namespace {

Hash hash_of_python_side(const ThreadCopy& copy) {
  Hash hash;
  hash.mix(copy.python.frames);
  for (const std::string* name : copy.named_tasks) hash.mix(name, 1);
  hash.mix(copy.mpi_call.is_in_layer() ? copy.mpi_call.published.function + 1 : 0,
           copy.python.collecting ? 1 : 2);
  return hash;
}

// Hashes everything that the names of the frames depend on. The interpreter's frames are hidden, so
// an innermost frame in the interpreter counts by its function and not by its instruction.
std::uint64_t hash_of_stack(const Target& target, const ThreadCopy& copy,
                            const native::NativeStack& native, const RawStack& stack) {
  Hash hash = hash_of_python_side(copy);
  for (const auto& [location, sp, is_unknown] : native.frames) {
    const bool is_hidden = &location == &native.frames.front().location &&
                           location.module == target.runtime.module &&
                           target.is_only_python(*location.module);
    hash.mix((is_hidden ? location.function : location.pc) ^
                 std::rotl(reinterpret_cast<std::uintptr_t>(location.module), 24),
             sp);
  }
  hash.mix(stack.method_name, 0).mix(stack.called, 0);
  for (const bool flag :
       {stack.native_is_cut, stack.native_is_unread, stack.too_deep, stack.waits_for_gil}) {
    hash.mix(flag ? 1 : 2, 0);
  }
  return hash.value();
}

}  // namespace

std::uint64_t ThreadCopy::place() const {
  return hash_of_python_side(*this).mix(hash_of_instruction(python), mpi_call.identity).value();
}

RawStack append_stack(Target& target, const ThreadCopy& copy, const native::NativeStack& native,
                      RawStack stack, Batch& batch) {
  for (const native::Module* module : native.modules)
    batch.urgent = target.modules_seen.insert(module).second || batch.urgent;
  stack.too_deep = copy.python.too_deep;
  stack.holds_gil = copy.python.holds_gil;
  stack.collecting = copy.python.collecting;
  stack.called = copy.called;
  stack.operation = copy.operation;
  stack.mpi_call_identity = copy.mpi_call.identity;
  if (!copy.mpi_call.empty()) {
    stack.mpi_call = {static_cast<std::uint32_t>(batch.mpi_calls.size()), 1};
    batch.mpi_calls.push_back(copy.mpi_call);
  }
  const std::uint64_t hash = hash_of_stack(target, copy, native, stack);
  stack.slot = static_cast<std::uint16_t>(hash % kStackSlots);
  stack.is_repeat = std::exchange(target.stack_hashes[stack.slot], hash) == hash;
  if (stack.is_repeat) return stack;
  stack.named_tasks = append(batch.task_names, copy.named_tasks);
  stack.native = append(batch.native_frames, native.frames);
  stack.python = append(batch.python_frames, copy.python.frames);
  return stack;
}

}  // namespace pysample::capture
