#pragma once

#include <string>
#include <vector>

#include "pysample/cpython/stack_reader.hpp"

namespace pysample::cpython {

inline constexpr std::size_t kMaxTasks = 1'000;

struct SuspendedTask {
  Address address = 0;
  std::string name;
  PythonStack stack;  // The chain of awaits.
};

// Reads the asyncio tasks of a thread, which must not run meanwhile.
class TaskReader {
 public:
  TaskReader(const Layout& layout, StackReader& stacks) : layout_(layout), stacks_(stacks) {}

  [[nodiscard]] bool is_supported() const { return layout_.coroutine.frame != kAbsent; }
  [[nodiscard]] bool has_found_asyncio() const { return table_.has_value(); }
  void find_asyncio(os::Memory& memory, native::ModuleMap& modules, const native::Module& python);

  // Call it right after reading the thread's own stack from the same memory.
  void read(os::Memory& memory, pid_t tid, std::vector<SuspendedTask>& tasks);

 private:
  // As _asyncio publishes it.
  struct Table {
    std::uint64_t task_size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
    std::uint64_t interpreter_size, interpreter_tasks;
    std::uint64_t thread_size, running_loop, running_task, thread_tasks;
  };

  bool read_awaits(os::Memory& memory, Address coroutine, PythonStack& stack);
  bool is_coroutine(os::Memory& memory, Address object);
  Address unwrap(os::Memory& memory, Address awaited);
  std::string name_of(os::Memory& memory, Address name);
  const std::string& type_name(os::Memory& memory, Address object);

  const Layout& layout_;
  StackReader& stacks_;
  std::optional<Table> table_;
  std::unordered_map<Address, std::string> type_names_;
};

}  // namespace pysample::cpython
