#include "pysample/cpython/thread_states.hpp"

#include <algorithm>
#include <array>

#include "remote_struct.hpp"

namespace pysample::cpython {
namespace {

// These two bound a walk of lists that may be changing, or may hold garbage.
constexpr std::size_t kMaxInterpreters = 1024;
constexpr std::size_t kMaxStates = 50'000;
// Where glibc and musl keep a thread's id in the struct that pthread_t points at. No other offset
// is tried, because ids in a container are as small as the values of other fields.
constexpr std::array<std::size_t, 5> kTidOffsetsInPthread{720, 208, 48, 56, 32};
// Enough of that struct to cover all of those offsets.
constexpr std::size_t kPthreadBytes = 1024;

}  // namespace

void ThreadStates::set_live_threads(std::unordered_set<pid_t> tids) { live_ = std::move(tids); }

std::span<const ThreadState> ThreadStates::of(pid_t tid) const {
  const auto found = by_tid_.find(tid);
  return found == by_tid_.end() ? std::span<const ThreadState>() : found->second;
}

ThreadStates::Interpreter ThreadStates::look_at(os::Memory& memory, Address interpreter) const {
  const Address state = memory.pointer(interpreter + runtime_.layout.interpreter.threads);
  return {interpreter, state,
          state != 0 ? memory.pointer(state + runtime_.layout.thread.pthread) : 0};
}

bool ThreadStates::has_new_interpreter(os::Memory& memory) const {
  return memory.pointer(runtime_.interpreters) !=
         (interpreters_.empty() ? 0 : interpreters_.front().address);
}

bool ThreadStates::has_new_state(os::Memory& memory) const {
  return std::any_of(interpreters_.begin(), interpreters_.end(), [&](const Interpreter& known) {
    const Interpreter now = look_at(memory, known.address);
    return now.newest_state != known.newest_state || now.newest_pthread != known.newest_pthread;
  });
}

bool ThreadStates::is_another_attached(os::Memory& memory, Address own) const {
  return std::any_of(by_tid_.begin(), by_tid_.end(), [&](const auto& thread) {
    const Address state = thread.second.back().address;
    const auto status = memory.read<std::uint32_t>(state + runtime_.layout.thread.status);
    return state != own && (status.value_or(0) & kThreadIsAttached) != 0;
  });
}

// Old versions of CPython keep no thread id in the state, and some keep the parent's id after a
// fork. The id is then read from the C library's struct for the thread, at the first known offset
// that holds the id of a live thread.
pid_t ThreadStates::tid_of(os::Memory& memory, pid_t stated, Address pthread) {
  if (live_.contains(stated)) return stated;
  if (pthread == 0) return 0;
  if (!tid_in_pthread_) {
    const auto words = memory.array<pid_t>(pthread, kPthreadBytes / sizeof(pid_t));
    for (const std::size_t offset : kTidOffsetsInPthread) {
      const std::size_t index = offset / sizeof(pid_t);
      if (index < words.size() && live_.contains(words[index])) {
        tid_in_pthread_ = offset;
        break;
      }
    }
  }
  return tid_in_pthread_ ? memory.read<pid_t>(pthread + *tid_in_pthread_).value_or(0) : 0;
}

void ThreadStates::walk(os::Memory& memory) {
  const Layout& layout = runtime_.layout;
  interpreters_.clear();
  by_tid_.clear();
  std::unordered_set<Address> seen;
  for (Address interpreter = memory.pointer(runtime_.interpreters);
       interpreter != 0 && interpreters_.size() < kMaxInterpreters;
       interpreter = memory.pointer(interpreter + layout.interpreter.next)) {
    Address address = interpreters_.emplace_back(look_at(memory, interpreter)).newest_state;
    while (address != 0 && seen.size() < kMaxStates && seen.insert(address).second) {
      const RemoteStruct state(memory, address, 0, layout.thread.pthread + 2 * sizeof(Address));
      const Address pthread = state.pointer(layout.thread.pthread);
      const auto stated = state.get<pid_t>(layout.thread.tid);
      if (const pid_t tid = tid_of(memory, stated, pthread)) {
        auto& states = by_tid_[tid];
        states.insert(states.begin(), {address, interpreter, pthread, stated});
      }
      address = state.pointer(layout.thread.next);
    }
  }
}

}  // namespace pysample::cpython
