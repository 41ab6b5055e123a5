// The stacks that no thread is running: suspended asyncio tasks and parked greenlets.
#pragma once

#include <chrono>

#include "pysample/cpython/asyncio_reader.hpp"
#include "pysample/cpython/locals.hpp"

namespace pysample::cpython {

// All tasks, or all greenlets, that wait at the same place.
struct SuspendedGroup {
  enum class Kind { Task, Greenlet };
  Kind kind = Kind::Task;
  std::vector<std::string> names;   // One for each member.
  std::vector<PythonFrame> frames;  // Innermost first.
  std::vector<FrameLocals> locals;  // Of the first member, if they were asked for.
};

struct Suspended {
  std::vector<SuspendedGroup> groups;  // The largest first.
  std::size_t changing = 0;            // How many were left out because they kept moving.
  bool is_complete = true;             // False if the search may have missed some.
};

struct SuspendedRequest {
  bool tasks = false;
  bool greenlets = false;
  bool locals = false;
  // The search ends at the first of these times, and the reading of what it found at the second.
  std::chrono::steady_clock::time_point search_until, read_until;
};

bool can_find_tasks(const Layout& layout);
bool can_find_greenlets(const Layout& layout);

// Never stops the program. A stack counts only if several reads in a row agree on it. The frames
// point at functions that `stacks` owns.
Suspended read_suspended(os::Memory& live, const Runtime& runtime, StackReader& stacks,
                         AsyncioReader& asyncio, const SuspendedRequest& request);

}  // namespace pysample::cpython
