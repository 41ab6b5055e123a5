#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "pysample/collector/task_table.h"
#include "pysample/os/memory.hpp"

namespace pysample::capture {

// Reads the collector's task table in one process.
class NamedTasks {
 public:
  // Outermost first. The names live as long as this object.
  using Stack = std::vector<const std::string*>;

  // The address at which to look for the task table, or 0 once the table has been found.
  [[nodiscard]] os::Address probe() const { return has_table_ ? 0 : PYSAMPLE_TASK_TABLE_ADDRESS; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }

  // `numbers` gets one entry for each task: see TaskStack.
  void read(os::Memory& memory, std::uint64_t probed, os::Memory& live, pid_t tid, Stack& stack,
            std::vector<std::uint64_t>& numbers) {
    stack.clear();
    numbers.clear();
    has_table_ = has_table_ || probed == PYSAMPLE_TASK_TABLE_MAGIC;
    if (!has_table_) return;
    const auto header =
        memory.read<TaskTableHeader>(PYSAMPLE_TASK_TABLE_ADDRESS).value_or(TaskTableHeader{});
    is_paused_ = header.is_paused != 0;
    for (std::size_t slot = 0; slot < std::min<std::size_t>(header.used, kTaskTableThreads);
         ++slot) {
      if (memory.read<pid_t>(PYSAMPLE_TASK_TABLE_ADDRESS + offsetof(TaskTable, tids) +
                             slot * sizeof(pid_t)) != tid)
        continue;
      const auto own = memory
                           .read<TaskStack>(PYSAMPLE_TASK_TABLE_ADDRESS +
                                            offsetof(TaskTable, stacks) + slot * sizeof(TaskStack))
                           .value_or(TaskStack{});
      for (std::size_t depth = 0;
           depth < std::min<std::size_t>(own.depth, kTaskTableDepth) && names_.size() < kMaxNames;
           ++depth) {
        const auto [entry, is_new] = names_.try_emplace(own.names[depth]);
        if (is_new) entry->second = live.c_string(own.names[depth], kTaskTableNameBytes);
        stack.push_back(&entry->second);
        numbers.push_back(own.numbers[depth]);
      }
      return;
    }
  }

 private:
  static constexpr std::size_t kMaxNames = 200'000;

  bool has_table_ = false;
  bool is_paused_ = false;
  std::unordered_map<os::Address, std::string> names_;
};

}  // namespace pysample::capture
