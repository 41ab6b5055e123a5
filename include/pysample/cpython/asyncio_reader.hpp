#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pysample/cpython/stack_reader.hpp"
#include "pysample/native/file_search.hpp"

namespace pysample::cpython {

inline constexpr std::size_t kMaxTasks = 1'000;

struct AsyncioTask {
  Address address = 0;
  std::string name;
  PythonStack stack;  // The chain of awaits.
};

// Reads the asyncio tasks of a thread, which must not run meanwhile.
class AsyncioReader {
 public:
  AsyncioReader(const Layout& layout, StackReader& stacks);

  [[nodiscard]] bool is_supported() const { return layout_.lists_tasks; }
  [[nodiscard]] bool has_found_asyncio() const { return table_.has_value(); }
  // Reads the memory map, and starts to look for asyncio's table of offsets in the files that may
  // have it and have not been searched yet. The program may import asyncio at any time.
  void search_for_asyncio(native::ModuleMap& modules, const native::Module& python,
                          native::ReadFiles where);
  // Takes the search's answer if it has arrived, and never waits. True if asyncio has just been
  // found. Until then read() finds no tasks, so threads that were read before need another sample.
  bool collect_asyncio(os::AddressSpace& space);

  // Call it right after reading the thread's own stack from the same memory.
  void read(os::Memory& memory, pid_t tid, std::vector<AsyncioTask>& tasks);

  // Visits at most `limit` tasks of a thread state, whose thread may run meanwhile. A task may be
  // visited more than once. False if some may have been missed.
  bool visit_listed_tasks(os::Memory& live, Address state, std::size_t limit,
                          const std::function<void(Address)>& visit) const;
  // These fill in the task at `task.address`, and need no list. False unless it is suspended.
  bool read_compiled_task(os::Memory& memory, AsyncioTask& task);
  bool read_python_task(os::Memory& memory, AsyncioTask& task);

 private:
  // The table of offsets that _asyncio publishes for debuggers.
  struct Table {
    std::uint64_t task_size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
    std::uint64_t interpreter_size, interpreter_tasks;
    std::uint64_t thread_size, running_loop, running_task, thread_tasks;
  };

  bool read_task(os::Memory& memory, Address coroutine, Address name, AsyncioTask& task);
  Address awaited_by(os::Memory& memory, Address frame) const;
  bool read_awaits(os::Memory& memory, Address coroutine, PythonStack& stack);
  bool is_coroutine(os::Memory& memory, Address object);
  Address unwrap(os::Memory& memory, Address awaited);
  std::string name_of(os::Memory& memory, Address name);
  const std::string& type_name(os::Memory& memory, Address object);

  const Layout& layout_;
  StackReader& stacks_;
  native::FileSearch search_;
  std::optional<Table> table_;
  std::unordered_map<Address, std::string> type_names_;
};

}  // namespace pysample::cpython
