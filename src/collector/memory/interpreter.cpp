#include "interpreter.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "byte_sampler.hpp"
#include "pysample/cpython/layout.hpp"

// The layer is loaded into shells and launchers too, where these weak symbols are null.
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] const char* Py_GetVersion();
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] void* _PyThreadState_UncheckedGet();  // Up to 3.12.
[[gnu::weak]] void* PyInterpreterState_Head();
[[gnu::weak]] void* PyInterpreterState_Main();  // From 3.7.
[[gnu::weak]] void* PyInterpreterState_ThreadHead(void* interpreter);
[[gnu::weak]] int Py_IsFinalizing();        // From 3.13.
[[gnu::weak]] int _Py_IsFinalizing();       // From 3.7 to 3.12.
[[gnu::weak]] extern void* _Py_Finalizing;  // In 3.6.
[[gnu::weak]] extern const pysample::cpython::OffsetTable _PyRuntime;
[[gnu::weak]] extern const char PyCode_Type;
}
#pragma GCC visibility pop

namespace pysample::collector {
namespace {

using cpython::Address;
using cpython::kAbsent;

// A longer name, path or line table is cut. The line table of some 100,000 lines has this size.
constexpr std::size_t kMaxContentBytes = 1 << 20;
// A function's key is made of its names, and of the size and the end of its line table.
constexpr std::size_t kKeyBytesOfName = 4096;
constexpr std::size_t kKeyBytesOfLines = 96;
constexpr std::size_t kMaxThreadStates = 4096;
constexpr std::size_t kInstructionBytes = 2;
// Checking each address makes a frame about this many times as slow to read.
constexpr std::uint32_t kCostOfChecking = 32;

constinit cpython::Layout layout;
// Addresses are checked until one stack has shown that the layout fits this build of CPython.
bool is_layout_proven;
std::uint64_t inherited_mask;  // The signals that were blocked as the program started.

template <typename Value>
Value load(Address address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// Reads this process's memory. If `Checks` is set, an unreadable address gives zeros, not a crash.
template <bool Checks>
class OwnMemory {
 public:
  template <typename Value = Address>
  Value read(Address address) {
    return is_readable(address, sizeof(Value)) ? load<Value>(address) : Value();
  }

  bool is_readable(Address address, std::size_t size) {
    if (!Checks || size == 0) return true;
    has_failed_ = has_failed_ || address + size < address;
    for (Address page = address / kPage; !has_failed_ && page * kPage < address + size; ++page) {
      Address& known = readable_[page % readable_.size()];
      char byte = 0;
      const iovec local{&byte, 1}, remote{reinterpret_cast<void*>(page * kPage), 1};
      has_failed_ =
          known != page + 1 && ::process_vm_readv(::getpid(), &local, 1, &remote, 1, 0) != 1;
      known = page + 1;
    }
    return !has_failed_;
  }

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  static constexpr Address kPage = 4096;  // No system has smaller pages.

  std::array<Address, Checks ? 16 : 1> readable_{};  // The numbers of pages, plus 1.
  bool has_failed_ = false;
};

std::uint64_t blocked_signals() {
  std::uint64_t blocked = UINT64_MAX;
  ::syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  return blocked;
}

// A handler can interrupt Python while a frame is only half linked in. A handler's own signal is
// blocked while it runs, and most threads block no signal of their own accord. Asking the kernel
// costs more than the rest of a sample, so a request is trusted once the same instruction has made
// it many times, for the same size, and never in a handler.
bool may_be_in_signal_handler(const Request& request) {
  constexpr std::uint32_t kTrustedAfter = 1000;
  struct History {
    std::uint64_t key;
    std::uint32_t times_outside;
    bool was_in_handler;
  };
  static std::array<History, 64> histories;
  const std::uint64_t key = mix(reinterpret_cast<Address>(request.caller), request.size);
  History& history = histories[key % histories.size()];
  if (history.key != key) history = {key};
  if (history.times_outside == kTrustedAfter) return false;
  const bool is_in_handler = blocked_signals() != inherited_mask;
  history.was_in_handler = history.was_in_handler || is_in_handler;
  if (!history.was_in_handler) ++history.times_outside;
  return is_in_handler;
}

Address bound_state() { return reinterpret_cast<Address>(PyGILState_GetThisThreadState()); }

template <typename Memory>
bool is_own(Memory& memory, Address state) {
  return memory.template read<pthread_t>(state + layout.thread.pthread) == ::pthread_self();
}

// `is_surely_own` is for a state that this thread runs with, although another thread has made it.
template <typename Memory>
Address innermost_frame(Memory& memory, Address state, bool is_surely_own = false) {
  if (state == 0) return 0;
  const bool has_cframe = layout.thread.cframe != kAbsent;
  const Address first =
      memory.read(state + (has_cframe ? layout.thread.cframe : layout.thread.frame));
  const bool may_read = is_surely_own || is_own(memory, state);
  // If Python has begun to finalize by now, another thread may have freed the state before it was
  // read. The frames themselves are never freed under a thread.
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  if (is_finalizing() || !may_read) return 0;
  return has_cframe && first != 0 ? memory.read(first + layout.cframe.frame) : first;
}

bool has_subinterpreters() {
  return PyInterpreterState_Main != nullptr &&
         PyInterpreterState_Head() != PyInterpreterState_Main();
}

// Other threads change this list meanwhile, so each address is checked. 0 if there is no such
// state.
Address state_in_main_interpreter() {
  auto state = reinterpret_cast<Address>(PyInterpreterState_ThreadHead(PyInterpreterState_Main()));
  for (std::size_t step = 0; state != 0 && step < kMaxThreadStates; ++step) {
    OwnMemory<true> memory;
    if (is_own(memory, state)) return state;
    state = memory.read(state + layout.thread.next);
  }
  return 0;
}

template <typename Memory>
Content content_at(Memory& memory, Address start, std::size_t length,
                   std::uint32_t character_size) {
  const std::size_t size = std::min(length, kMaxContentBytes / character_size) * character_size;
  return {reinterpret_cast<const char*>(start), memory.is_readable(start, size) ? size : 0,
          character_size};
}

template <typename Memory>
Content content_of_str(Memory& memory, Address object) {
  const auto& shape = layout.object;
  const cpython::TextState state(shape,
                                 memory.template read<std::uint32_t>(object + shape.text_state()));
  if (!state.is_valid()) return {nullptr, 0, 1};
  const Address start = object + state.content_offset;
  return content_at(memory, state.is_compact ? start : memory.read(start),
                    memory.read(object + shape.length()), state.character_size);
}

std::uint64_t add_to_key(std::uint64_t key, const Content& content, std::size_t most_bytes) {
  // The words are summed, and not mixed one after the other, so that the CPU overlaps them.
  std::uint64_t sum = content.size;
  const auto start = reinterpret_cast<Address>(content.bytes);
  std::size_t left = content.size;
  for (; left >= 8 && content.size - left < most_bytes; left -= 8)
    sum += mix(left, load<std::uint64_t>(start + left - 8));
  std::uint64_t rest = 0;
  for (std::size_t index = 0; left < 8 && index < left; ++index)
    rest = rest << 8 | load<std::uint8_t>(start + index);
  return mix(mix(key, sum), rest);
}

template <typename Memory>
void describe_function(Memory& memory, Address code, Frame& frame) {
  const Address lines = memory.read(code + layout.code.lines);
  frame.name = content_of_str(memory, memory.read(code + layout.code.name));
  frame.file = content_of_str(memory, memory.read(code + layout.code.file));
  frame.line_table = content_at(memory, lines + layout.object.bytes_data(),
                                memory.read(lines + layout.object.length()), 1);
  frame.first_line = memory.template read<std::uint32_t>(code + layout.code.first_line);
  const std::uint64_t place = add_to_key(frame.first_line, frame.file, kKeyBytesOfName);
  frame.function_key = add_to_key(add_to_key(place, frame.name, kKeyBytesOfName), frame.line_table,
                                  kKeyBytesOfLines);
}

// In bytes. Before 3.11 a frame holds a number, and from then on a pointer into the bytecode.
template <typename Memory>
std::int64_t instruction_of(Memory& memory, Address frame, Address code) {
  const auto& shape = layout.frame;
  if (shape.instruction == kAbsent) {
    return std::int64_t{memory.template read<std::int32_t>(frame + shape.instruction_index)} *
           shape.index_unit;
  }
  const std::uint32_t copy = shape.bytecode_copy != kAbsent
                                 ? memory.template read<std::uint32_t>(frame + shape.bytecode_copy)
                                 : 0;
  const Address bytecode = copy == 0
                               ? code + layout.code.bytecode
                               : memory.read(memory.read(code + layout.code.bytecode_copies) +
                                             cpython::kFirstBytecodeCopy + copy * sizeof(Address));
  return static_cast<std::int64_t>(memory.read(frame + shape.instruction) - bytecode);
}

// False if the frames make no sense.
template <typename Memory>
bool read_frames(Memory& memory, Address innermost, Stack& stack) {
  const auto& shape = layout.frame;
  // Twice the limit leaves room for the frames that are not shown.
  std::size_t steps = 0;
  for (Address frame = innermost; frame != 0; frame = memory.read(frame + shape.previous)) {
    stack.is_too_deep = stack.depth == Stack::kMaxFrames || ++steps > 2 * Stack::kMaxFrames;
    if (stack.is_too_deep) break;
    const std::uint8_t owner =
        shape.owner != kAbsent ? memory.template read<std::uint8_t>(frame + shape.owner) : 0;
    if (layout.run_mark == cpython::RunMark::EntryFrame && owner >= cpython::kOwnedByEvalLoop)
      continue;
    const Address code = memory.read(frame + shape.code) & ~shape.tag_bits;
    if (memory.read(code + layout.object.type()) != reinterpret_cast<Address>(&PyCode_Type))
      return false;
    const std::int64_t instruction = instruction_of(memory, frame, code);
    if (shape.instruction != kAbsent) {
      const auto size = memory.template read<std::int64_t>(code + layout.object.length());
      const auto first = memory.template read<std::int32_t>(code + layout.code.first_traceable);
      const std::int64_t index = instruction / std::int64_t{kInstructionBytes};
      if (index < -1 || index > size) return false;
      // Python's tracebacks also omit a frame that is still being set up.
      if (owner != cpython::kOwnedByGenerator && index < first) continue;
    }
    Frame& entry = stack.frames[stack.depth++];
    entry.instruction = static_cast<std::int32_t>(instruction);
    describe_function(memory, code, entry);
  }
  return !memory.has_failed();
}

template <typename Memory>
bool read_state(Address state, Stack& stack, bool is_surely_own = false) {
  Memory memory;
  return read_frames(memory, innermost_frame(memory, state, is_surely_own), stack);
}

// A thread has a state in each interpreter that it has entered. The one that is bound to it is the
// outermost up to 3.11, and the innermost from then on. Up to 3.11, the innermost is known only as
// that of the GIL's holder.
bool read_nested_states(const Request& request, Stack& stack) {
  const Address bound = bound_state();
  const Address inner = request.holds_gil && _PyThreadState_UncheckedGet != nullptr
                            ? reinterpret_cast<Address>(_PyThreadState_UncheckedGet())
                            : bound;
  const Address outer = state_in_main_interpreter();
  return (inner == bound || read_state<OwnMemory<true>>(inner, stack, true)) &&
         read_state<OwnMemory<true>>(bound, stack, inner == bound && request.holds_gil) &&
         (outer == bound || outer == inner || read_state<OwnMemory<true>>(outer, stack));
}

}  // namespace

bool recognise_interpreter() {
  if (Py_GetVersion == nullptr || PyGILState_GetThisThreadState == nullptr ||
      &PyCode_Type == nullptr) {
    return false;
  }
  const char* version = Py_GetVersion();
  if (std::strncmp(version, "3.", 2) != 0) return false;
  int minor = 0;
  for (const char* digit = version + 2; *digit >= '0' && *digit <= '9'; ++digit)
    minor = 10 * minor + *digit - '0';
  const auto found =
      cpython::offsets_of(minor, &_PyRuntime != nullptr ? _PyRuntime : cpython::OffsetTable());
  if (found) layout = *found;
  inherited_mask = blocked_signals();
  return found.has_value();
}

std::uint32_t line_format() { return static_cast<std::uint32_t>(layout.line_format); }

bool has_thread_state() { return PyGILState_GetThisThreadState() != nullptr; }

bool is_finalizing() {
  if (Py_IsFinalizing != nullptr) return Py_IsFinalizing() != 0;
  if (_Py_IsFinalizing != nullptr) return _Py_IsFinalizing() != 0;
  return &_Py_Finalizing == nullptr || _Py_Finalizing != nullptr;
}

std::uint64_t identify_place(const Request& request) {
  if (!__atomic_load_n(&is_layout_proven, __ATOMIC_RELAXED)) return 0;
  OwnMemory<false> memory;
  const Address frame = innermost_frame(memory, bound_state());
  // In a signal handler, the frame's address may be garbage.
  if (frame == 0 || !request.is_to_python()) return mix(frame, request.size);
  const auto& shape = layout.frame;
  return mix(
      memory.read(frame + shape.code),
      memory.read<std::uint32_t>(
          frame + (shape.instruction != kAbsent ? shape.instruction : shape.instruction_index)));
}

void read_own_stack(const Request& request, Stack& stack) {
  stack.depth = 0;
  stack.is_too_deep = stack.is_unreadable = false;
  stack.cost = 0;
  if (!has_thread_state()) return;
  const bool is_nested = has_subinterpreters();
  const bool checks = is_nested || !is_layout_proven ||
                      (!request.is_to_python() && may_be_in_signal_handler(request));
  stack.is_unreadable = !(is_nested ? read_nested_states(request, stack)
                          : checks  ? read_state<OwnMemory<true>>(bound_state(), stack)
                                    : read_state<OwnMemory<false>>(bound_state(), stack));
  stack.cost = static_cast<std::uint32_t>(stack.depth) * (checks ? kCostOfChecking : 1);
  if (stack.is_unreadable) stack.depth = 0;
  if (checks && stack.depth > 1) __atomic_store_n(&is_layout_proven, true, __ATOMIC_RELAXED);
}

}  // namespace pysample::collector
