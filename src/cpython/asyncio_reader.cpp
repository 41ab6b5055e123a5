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
// Without a table of offsets, a task's coroutine is looked for among these words after its header.
// The words before them include the task's result, which could be a coroutine too.
constexpr Address kFirstCoroutineWord = 9;
constexpr Address kLastCoroutineWord = 17;
// How often the walk of a changing list of tasks is started before it is given up.
constexpr int kTaskListAttempts = 8;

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

// 0 if the suspended frame is at a plain `yield`.
Address AsyncioReader::awaited_by(os::Memory& memory, Address frame) const {
  const auto& shape = layout_.frame;
  if (layout_.coroutine.yield_looks_like_await) {
    // The next instruction is a RESUME, whose argument is 1 after a plain `yield`.
    constexpr Address kNextArgument = 3;
    const Address instruction = memory.pointer(frame + shape.instruction);
    if (memory.read<std::uint8_t>(instruction + kNextArgument).value_or(0) <= 1) return 0;
  }
  const Address top =
      shape.stack_pointer != kAbsent
          ? memory.pointer(frame + shape.stack_pointer)
          : frame + shape.locals +
                memory.read<std::uint32_t>(frame + shape.stack_top).value_or(0) * sizeof(Address);
  return memory.pointer(top - layout_.coroutine.awaited_below_top) & ~shape.tag_bits;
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
    coroutine = unwrap(memory, awaited_by(memory, frame));
  }
  std::ranges::reverse(stack.frames);
  std::ranges::reverse(stack.addresses);
  return !stack.frames.empty();
}

bool AsyncioReader::read_task(os::Memory& memory, Address coroutine, Address name,
                              AsyncioTask& task) {
  if (!read_awaits(memory, unwrap(memory, coroutine), task.stack)) return false;
  task.name = name_of(memory, name);
  return true;
}

bool AsyncioReader::read_compiled_task(os::Memory& memory, AsyncioTask& task) {
  if (table_) {
    return read_task(memory, memory.pointer(task.address + table_->coroutine),
                     memory.pointer(task.address + table_->name), task);
  }
  // The fields of a task move between patch releases, but its name and its context always follow
  // its coroutine.
  for (Address index = kFirstCoroutineWord; index <= kLastCoroutineWord; ++index) {
    const auto fields = memory.read<std::array<Address, 3>>(task.address + layout_.object.header +
                                                            index * sizeof(Address));
    if (!fields) break;
    const auto [coroutine, name, context] = *fields;
    if (context != 0 && type_name(memory, context) == "_contextvars.Context")
      return read_task(memory, coroutine, name, task);
  }
  return false;
}

bool AsyncioReader::read_python_task(os::Memory& memory, AsyncioTask& task) {
  return read_task(memory, instance_attribute(memory, layout_, task.address, "_coro"),
                   instance_attribute(memory, layout_, task.address, "_name"), task);
}

bool AsyncioReader::visit_listed_tasks(os::Memory& live, Address state, std::size_t limit,
                                       const std::function<void(Address)>& visit) const {
  if (!table_) return false;
  const Address head = state + table_->thread_tasks;
  for (int attempt = 0; attempt < kTaskListAttempts; ++attempt) {
    // A task that leaves the list gets a null link, which ends the walk early.
    Address node = live.pointer(head);
    for (std::size_t count = 0; node != head && node != 0; ++count) {
      if (count == limit) return false;
      visit(node - table_->node);
      node = live.pointer(node);
    }
    if (node == head) return true;
  }
  return false;
}

void AsyncioReader::read(os::Memory& memory, pid_t tid, std::vector<AsyncioTask>& tasks) {
  tasks.clear();
  if (!table_) return;
  for (const ThreadState& state : stacks_.states().of(tid)) {
    const Address head = state.address + table_->thread_tasks;
    Address node = memory.pointer(head);
    for (std::size_t count = 0; node != head && node != 0 && count < kMaxTasks; ++count) {
      AsyncioTask task{node - table_->node};
      if (read_compiled_task(memory, task)) tasks.push_back(std::move(task));
      node = memory.pointer(node);
    }
  }
}

}  // namespace pysample::cpython
