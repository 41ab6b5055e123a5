// usage: print_callees PID
// Prints a line for each Python thread, with tabs between the fields: its innermost function, the
// kind of its callee, the callee's C function, and the binary that it lies in.
#include <fmt/format.h>

#include <string>

#include "pysample/cpython/stack_reader.hpp"
#include "pysample/os/procfs.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace pysample;
  if (argc != 2) return 2;
  const pid_t pid = std::stoi(argv[1]);
  os::ProcessMemory memory(pid);
  os::LiveAddressSpace space(pid);
  native::ModuleMap modules(space);
  if (!modules.refresh()) return 1;
  const auto found = cpython::find_runtime(memory, modules);
  const auto* runtime = std::get_if<cpython::Runtime>(&found);
  if (runtime == nullptr) return 1;

  const auto binary_at = [&](os::Address address) {
    const native::Module* module = modules.find(address);
    return module != nullptr ? module->name : "-";
  };
  constexpr std::array kKinds{"None", "Unknown", "Compiled", "Pointer"};
  const auto tids = os::thread_ids(pid);
  cpython::StackReader reader(*runtime);
  reader.states().set_live_threads({tids.begin(), tids.end()});
  for (const pid_t tid : tids) {
    cpython::PythonStack stack;
    if (!reader.read(memory, memory, tid, stack) || stack.frames.empty()) continue;
    const cpython::Callee callee = reader.callee(memory, memory, stack);
    fmt::print("{}\t{}\t{}\t{}\n", stack.frames.front().function->name,
               kKinds.at(static_cast<std::size_t>(callee.kind)), callee.function,
               binary_at(callee.function));
  }
}
