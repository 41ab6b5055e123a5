#pragma once

#include <sys/types.h>

#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pysample/cpython/runtime.hpp"

namespace pysample::cpython {

struct ThreadState {
  Address address = 0;
  Address interpreter = 0;
  // The state belongs to the same thread for as long as both of these ids stay the same. A new
  // state may begin with the parent thread's ids, which the new thread then replaces one by one.
  Address pthread = 0;
  pid_t stated_tid = 0;
};

// Which PyThreadStates belong to which thread. Ids are those inside the process's namespace.
class ThreadStates {
 public:
  explicit ThreadStates(const Runtime& runtime) : runtime_(runtime) {}

  void set_live_threads(std::unordered_set<pid_t> tids);

  // As of the last walk: one for each interpreter that the thread has entered, the oldest first.
  [[nodiscard]] std::span<const ThreadState> of(pid_t tid) const;
  [[nodiscard]] std::size_t interpreter_count() const { return interpreters_.size(); }

  // Cheap tests for a change since the last walk. They read only the heads of the lists, where
  // CPython puts new interpreters and states.
  bool has_new_interpreter(os::Memory& memory) const;
  bool has_new_state(os::Memory& memory) const;
  void walk(os::Memory& memory);
  // Whether a thread with another state than `own` may be running Python code.
  bool is_another_attached(os::Memory& memory, Address own) const;

 private:
  struct Interpreter {
    Address address;
    Address newest_state;
    Address newest_pthread;
  };
  Interpreter look_at(os::Memory& memory, Address interpreter) const;
  pid_t tid_of(os::Memory& memory, pid_t stated, Address pthread);

  const Runtime& runtime_;
  std::unordered_set<pid_t> live_;
  std::vector<Interpreter> interpreters_;
  std::unordered_map<pid_t, std::vector<ThreadState>> by_tid_;
  std::optional<std::size_t> tid_in_pthread_;
};

}  // namespace pysample::cpython
