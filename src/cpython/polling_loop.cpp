// The part of StackReader that recognises a loop which polls MPI. A call of Test takes a
// microsecond and the sleep after it a millisecond, so samples alone would hardly ever show the
// call.
#include <algorithm>

#include "pysample/cpython/objects.hpp"
#include "pysample/cpython/stack_reader.hpp"

namespace pysample::cpython {
namespace {

constexpr std::array kPollingMethods{"Test",   "Testall", "Testany", "Testsome",
                                     "test",   "testall", "testany", "testsome",
                                     "Iprobe", "iprobe",  "Improbe", "improbe"};
// `while not MPI.Request.Testall(self.requests): pass` has fewer instructions than this.
constexpr std::size_t kBareLoopInstructions = 15;

const char* polling_method(os::Memory& live, const Layout& layout, Address code,
                           const WhileLoop& loop) {
  os::CachedMemory memory(live);
  const Address names = names_of_code(memory, layout, code);
  const Address count = memory.pointer(names + layout.object.length());
  for (const std::uint32_t index : loop.names) {
    if (index >= count) continue;
    const Address item = names + layout.object.tuple_items + index * sizeof(Address);
    const std::string name = read_str(memory, layout, memory.pointer(item)).value_or("");
    if (const auto* found = std::ranges::find(kPollingMethods, name);
        found != kPollingMethods.end())
      return *found;
  }
  return nullptr;
}

}  // namespace

PollingLoop StackReader::polling_loop(os::Memory& live, const PythonStack& stack) {
  if (stack.frames.empty() || stack.instruction < 0 || stack.innermost_code == 0) return {};
  const CodeCalls* calls = codes_.find_calls(live, stack.innermost_code);
  const WhileLoop* loop =
      calls != nullptr ? calls->sites.while_loop_at(static_cast<std::uint32_t>(stack.instruction))
                       : nullptr;
  if (loop == nullptr) return {};
  const auto [entry, is_new] = calls->polls.try_emplace(loop);
  if (is_new) entry->second = polling_method(live, layout_, stack.innermost_code, *loop);
  return {entry->second, loop->instructions < kBareLoopInstructions};
}

}  // namespace pysample::cpython
