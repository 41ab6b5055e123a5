#include "jit_registry.hpp"

#include <cstring>

#include "numba_loops.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/module_map.hpp"

namespace pysample::native {
namespace {

constexpr Address kFirstEntryOffset = 16;
constexpr std::size_t kMaxEntries = 20'000;
constexpr std::size_t kMaxObjectBytes = std::size_t{16} << 20;

struct Entry {
  Address next, previous, object, size;
};

std::unique_ptr<Module> read_object(os::Memory& memory, Address address, const Entry& entry) {
  auto module = std::make_unique<Module>();
  module->kind = Module::Kind::JitObject;
  module->name = "[jit]";
  // The links change as neighbours come and go; the object's address and size do not.
  const Address identity = address + offsetof(Entry, object);
  module->fingerprint = {identity, memory.bytes(identity, 2 * sizeof(Address))};
  if (entry.size > kMaxObjectBytes) return module;
  module->jit_image = memory.bytes(entry.object, entry.size);
  if (const auto elf = ElfFile::of_image(module->jit_image)) {
    for (const Section& section : elf->sections()) {
      const Range range{section.address, section.address + section.size};
      if (section.executable) module->segments.push_back({range, section.size, true, false});
      if (section.name == ".eh_frame") module->unwind_entries = range;
    }
  }
  return module;
}

}  // namespace

// The list's head is a local symbol, and searching every library's symbols would take seconds.
void JitRegistry::find_lists(ModuleMap& modules) {
  const auto is_compiler = [](const std::string& path) {
    return ::strcasestr(path.c_str() + path.rfind('/') + 1, "llvm") != nullptr;
  };
  for (const Module* module : modules.select(is_compiler)) {
    if (!lists_.emplace(module, 0).second) continue;
    const auto elf = ElfFile::of_module(*module, modules.files());
    if (const auto value = elf ? elf->find_symbol("__jit_debug_descriptor") : std::nullopt) {
      lists_[module] = module->bias + *value;
    }
  }
}

// New entries go to the front.
void JitRegistry::read_new_objects(Address list) {
  NumbaLoops loops;
  Address address = memory_.pointer(list + kFirstEntryOffset);
  while (address != 0 && entries_.size() < kMaxEntries) {
    const auto known = entries_.find(address);
    if (known != entries_.end() && known->second->fingerprint.holds_in(memory_)) return;
    const auto entry = memory_.read<Entry>(address);
    if (!entry) return;
    auto object = read_object(memory_, address, *entry);
    object->loop_owner = loops.owner_of(object->jit_image);
    entries_[address] = objects_.emplace_back(std::move(object)).get();
    address = entry->next;
  }
}

const Module* JitRegistry::find_known(Address address) const {
  for (const auto& [entry, module] : entries_) {
    if (module->has_code_at(address)) return module;
  }
  return nullptr;
}

const Module* JitRegistry::find(Address address, ModuleMap& modules) {
  if (const Module* known = find_known(address)) return known;
  find_lists(modules);
  for (const auto& [library, list] : lists_) {
    if (list != 0) read_new_objects(list);
  }
  return find_known(address);
}

void JitRegistry::forget_unloaded() {
  std::erase_if(entries_,
                [this](const auto& entry) { return !entry.second->fingerprint.holds_in(memory_); });
}

}  // namespace pysample::native
