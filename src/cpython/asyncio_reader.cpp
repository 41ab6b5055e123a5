#include "pysample/cpython/asyncio_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/cpython/objects.hpp"
#include "pysample/native/elf_file.hpp"

namespace pysample::cpython {
namespace {

// Real chains of awaits are far shorter. The limit ends a cycle, which can appear if the memory
// changed while it was read.
constexpr std::size_t kMaxAwaits = 256;
// A program can make types without end, so the cache of their names starts anew at this size.
constexpr std::size_t kMaxTypes = 1'000;
// Enough for every type name that is compared here.
constexpr std::size_t kMaxTypeNameBytes = 32;

std::optional<Address> find_table(const native::ElfFile& file) {
  const native::Section* section = file.section(".AsyncioDebug");
  return section != nullptr ? std::optional(section->address) : std::nullopt;
}

}  // namespace

AsyncioReader::AsyncioReader(const Layout& layout, StackReader& stacks)
    : layout_(layout), stacks_(stacks), search_(find_table) {}

void AsyncioReader::search_for_asyncio(native::ModuleMap& modules, const native::Module& python,
                                       native::ReadFiles where) {
  if (!is_supported() || has_found_asyncio()) return;
  modules.refresh();
  // _asyncio is an extension module, or else it is built into the interpreter.
  const auto candidates = modules.select([&](const std::string& path) {
    return path == python.path || path.find("/_asyncio.") != std::string::npos;
  });
  search_.set_modules(candidates, modules.space(), where);
}

bool AsyncioReader::collect_asyncio(os::AddressSpace& space) {
  if (has_found_asyncio()) return false;
  search_.collect(space);
  for (const Address address : search_.addresses()) {
    if (!table_) table_ = space.memory().read<Table>(address);
  }
  return has_found_asyncio();
}

const std::string& AsyncioReader::type_name(os::Memory& memory, Address object) {
  if (type_names_.size() > kMaxTypes) type_names_.clear();
  const Address type = memory.pointer(object + layout_.object.type());
  const auto [entry, is_new] = type_names_.try_emplace(type);
  if (is_new)
    entry->second =
        memory.c_string(memory.pointer(type + layout_.object.type_name()), kMaxTypeNameBytes);
  return entry->second;
}

bool AsyncioReader::is_coroutine(os::Memory& memory, Address object) {
  const std::string& type = type_name(memory, object);
  return type == "coroutine" || type == "generator" || type == "async_generator";
}

// `async for`, anext() and __await__ make wrappers, whose first field is the awaited object.
Address AsyncioReader::unwrap(os::Memory& memory, Address awaited) {
  for (const char* wrapper : {"anext_awaitable", "coroutine_wrapper", "async_generator_asend",
                              "async_generator_athrow"}) {
    if (type_name(memory, awaited) == wrapper)
      awaited = memory.pointer(awaited + layout_.object.header);
  }
  return awaited;
}

// An unnamed task holds only its number.
std::string AsyncioReader::name_of(os::Memory& memory, Address name) {
  if (type_name(memory, name) != "int") return read_str(memory, layout_, name).value_or("");
  const Address first_digit = name + layout_.object.header + sizeof(Address);
  return fmt::format("Task-{}", memory.read<std::uint32_t>(first_digit).value_or(0));
}

// False if the task is running, and so is on its thread's own stack, or has ended.
bool AsyncioReader::read_awaits(os::Memory& memory, Address coroutine, PythonStack& stack) {
  const auto& shape = layout_.coroutine;
  while (stack.frames.size() < kMaxAwaits && is_coroutine(memory, coroutine)) {
    const auto state = memory.read<std::int8_t>(coroutine + shape.state);
    const Address frame = coroutine + shape.frame;
    if (!state || *state >= shape.executing || !stacks_.read_frame(memory, frame, stack)) {
      return false;
    }
    if (*state != shape.awaiting) break;
    const Address top = memory.pointer(frame + layout_.frame.stack_pointer);
    coroutine =
        unwrap(memory, memory.pointer(top - shape.awaited_below_top) & ~layout_.frame.tag_bits);
  }
  std::reverse(stack.frames.begin(), stack.frames.end());
  return !stack.frames.empty();
}

void AsyncioReader::read(os::Memory& memory, pid_t tid, std::vector<AsyncioTask>& tasks) {
  tasks.clear();
  if (!table_) return;
  for (const ThreadState& state : stacks_.states().of(tid)) {
    const Address head = state.address + table_->thread_tasks;
    Address node = memory.pointer(head);
    for (std::size_t count = 0; node != head && node != 0 && count < kMaxTasks; ++count) {
      AsyncioTask task{node - table_->node};
      if (read_awaits(memory, memory.pointer(task.address + table_->coroutine), task.stack)) {
        task.name = name_of(memory, memory.pointer(task.address + table_->name));
        tasks.push_back(std::move(task));
      }
      node = memory.pointer(node);
    }
  }
}

}  // namespace pysample::cpython
