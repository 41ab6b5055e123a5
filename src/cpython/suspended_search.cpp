#include "suspended_search.hpp"

#include "greenlets.hpp"
#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"
#include "tracked_objects.hpp"

namespace pysample::cpython {
namespace {

// These bound lists that may be changing, or may hold garbage.
constexpr std::size_t kMaxBaseTypes = 32;
constexpr std::size_t kMaxListedStates = 50'000;
constexpr std::size_t kMaxSuspendables = 200'000;

std::vector<Address> linked_list(os::Memory& memory, Address first, Offset next) {
  std::vector<Address> all;
  for (Address node = first; node != 0 && all.size() < kMaxListedStates;
       node = memory.pointer(node + next)) {
    all.push_back(node);
  }
  return all;
}

}  // namespace

Suspendable suspendable_of_type(os::Memory& memory, const Layout& layout, Address type) {
  for (std::size_t depth = 0; type != 0 && depth < kMaxBaseTypes; ++depth) {
    const std::string name = name_of_type(memory, layout, type);
    const Address base = memory.pointer(type + layout.object.type_base());
    if (name == "_asyncio.Task") return Suspendable::CompiledTask;
    if (name == "Task" && name_of_type(memory, layout, base) == "Future")
      return Suspendable::PythonTask;
    if (is_greenlet_type(memory, layout, type)) return Suspendable::Greenlet;
    type = base;
  }
  return Suspendable::No;
}

Suspendables find_suspendables(os::Memory& live, const Runtime& runtime,
                               const AsyncioReader& asyncio, const SuspendedRequest& request) {
  const Layout& layout = runtime.layout;
  Suspendables found;
  const auto add = [&](Address object, Suspendable kind) {
    if (kind == Suspendable::No) return;
    if (!(kind == Suspendable::Greenlet ? request.greenlets : request.tasks)) return;
    if (found.objects.size() < kMaxSuspendables) {
      found.objects[object] = kind;
    } else {
      found.is_complete = false;
    }
  };
  os::CachedMemory types(live);
  std::unordered_map<Address, Suspendable> by_type;
  const auto visit = [&](Address object, Address type) {
    const auto [entry, is_new] = by_type.try_emplace(type);
    if (is_new) entry->second = suspendable_of_type(types, layout, type);
    add(object, entry->second);
  };

  const bool tasks_are_listed = request.tasks && asyncio.has_found_asyncio();
  const bool needs_collector = request.greenlets || (request.tasks && !tasks_are_listed);
  for (const Address interpreter :
       linked_list(live, live.pointer(runtime.interpreters), layout.interpreter.next)) {
    if (needs_collector && layout.collector_lists_before_flag != 0 &&
        !visit_tracked_objects(live, runtime, interpreter, request.search_until, visit)) {
      found.is_complete = false;
    }
    if (!tasks_are_listed) continue;
    for (const Address state : linked_list(
             live, live.pointer(interpreter + layout.interpreter.threads), layout.thread.next)) {
      if (std::chrono::steady_clock::now() > request.search_until) return {found.objects, false};
      const auto add_task = [&](Address task) { add(task, Suspendable::CompiledTask); };
      if (!asyncio.visit_listed_tasks(live, state, kMaxSuspendables, add_task))
        found.is_complete = false;
    }
  }
  return found;
}

}  // namespace pysample::cpython
