// Walks a process whose memory is the input, with the layout of the version that its size picks.
#include <cstring>

#include "fuzz.hpp"
#include "pysample/cpython/asyncio_reader.hpp"
#include "pysample/cpython/locals.hpp"
#include "pysample/cpython/method_names.hpp"
#include "pysample/native/exports.hpp"

using namespace pysample;

namespace {

// The input repeats through all addresses, so every pointer leads somewhere, often in a circle.
class Garbage final : public os::Memory {
 public:
  explicit Garbage(std::string_view bytes) : bytes_(bytes) {}
  std::size_t read_some(os::Address address, void* target, std::size_t size) override {
    if (address == 0 || bytes_.empty()) return 0;
    return bytes_.copy(static_cast<char*>(target), size, address % bytes_.size());
  }

 private:
  std::string_view bytes_;
};

}  // namespace

void fuzz(std::string_view bytes) {
  Garbage memory(bytes);
  const os::Address start = bytes.size();
  native::Module module{.segments = {{{1, start}, start, true, true}}, .dynamic = start};
  static_cast<void>(native::Exports(memory, module).find("Py_Version"));
  native::read_elf_module(memory, start, start, 0);
  cpython::find_method_names(memory, module, true);

  const auto layout =
      cpython::layout_of(cpython::kOldestMinor + static_cast<int>(start % 10), memory, start);
  if (!layout) return;
  const cpython::Runtime runtime{
      .layout = *layout, .interpreters = 8, .gil_holder = 16, .collecting = 24};
  cpython::StackReader reader(runtime);
  reader.states().set_live_threads({1});
  cpython::PythonStack stack;
  reader.read(memory, memory, 1, stack);
  reader.callee(memory, memory, stack);
  reader.read_frame(memory, 32, stack);
  reader.callee(memory, memory, stack);
  const cpython::PackageAt package_at = [](os::Address) { return "any"; };
  reader.operation(memory, memory, stack, package_at);
  // Few inputs get as far as a call instruction, so its two halves are also given the input itself.
  cpython::CallableCache(*layout).find(memory, memory, 32);
  cpython::CallableCache(*layout).named(memory, memory, 32, package_at);
  cpython::OperandReader operands(*layout);
  operands.begin(memory, memory);
  profile::Operation operation;
  operands.read_call(std::array<os::Address, 2>{32, 64}, true, operation);
  operands.read_index(32, 64, 96, operation);
  operands.read_iteration(32, operation);
  const std::size_t table_size = start % 16;
  const cpython::CallSites sites(*layout->opcodes,
                                 {bytes.substr(table_size), bytes.substr(0, table_size), 64});
  static_cast<void>(sites.call_at(0));
  static_cast<void>(reader.thread_name(memory, 1, stack));
  cpython::read_locals(memory, *layout, std::array<os::Address, 1>{32});
}
