#include "jit_registry.hpp"

#include <utility>

#include "numba_loops.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/limits.hpp"

namespace pysample::native {
namespace {

// The descriptor begins with a version, an action and the entry that the action concerns.
constexpr Address kFirstEntryOffset = 16;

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
  if (entry.size > kMaxJitImageBytes) return module;
  module->jit_image = memory.bytes(entry.object, entry.size);
  module->jit_image.shrink_to_fit();  // The read may have been short.
  if (const auto elf = ElfFile::of_image(module->jit_image)) {
    for (const Section& section : elf->sections()) {
      const Range range{section.address, section.address + section.size};
      if (section.executable && range.start < range.end)
        module->segments.push_back({range, section.size, true, false});
      if (section.name == ".eh_frame") module->unwind_entries = range;
    }
  }
  return module;
}

}  // namespace

// A compiler puts new entries at the front, so the first known entry ends the walk.
void JitRegistry::read_new_objects(Address descriptor) {
  NumbaLoops loops;
  Address address = memory_.pointer(descriptor + kFirstEntryOffset);
  // The count ends the walk also if the list is a ring whose entries keep changing.
  for (std::size_t count = 0; address != 0 && count < kMaxJitObjects; ++count) {
    if (const auto known = loaded_.find(address); known != loaded_.end()) {
      if (known->second->fingerprint.holds_in(memory_)) return;
      set_aside(known);
    }
    const auto entry = memory_.read<Entry>(address);
    if (!entry || loaded_.size() >= kMaxJitObjects) return;
    auto object = read_object(memory_, address, *entry);
    object->loop_owner = loops.owner_of(object->jit_image);
    add(address, std::move(object));
    address = entry->next;
  }
}

void JitRegistry::add(Address entry, std::unique_ptr<Module> object) {
  // Only naming needs the image. Unwinding reads its tables from the process.
  if (loaded_bytes_ + object->jit_image.size() > kMaxLoadedJitBytes)
    std::string().swap(object->jit_image);
  loaded_bytes_ += object->jit_image.size();
  for (const Segment& segment : object->segments) {
    auto older = code_.upper_bound(segment.range.start);
    while (older != code_.end() && older->second.start < segment.range.end)
      older = code_.erase(older);
    code_[segment.range.end] = {segment.range.start, object.get()};
  }
  loaded_[entry] = std::move(object);
}

JitRegistry::Objects::iterator JitRegistry::set_aside(Objects::iterator place) {
  const Module& object = *unloaded_.emplace_back(std::move(place->second));
  for (const Segment& segment : object.segments) {
    const auto code = code_.find(segment.range.end);
    if (code != code_.end() && code->second.object == &object) code_.erase(code);
  }
  loaded_bytes_ -= object.jit_image.size();
  unloaded_bytes_ += object.jit_image.size();
  return loaded_.erase(place);
}

const Module* JitRegistry::find(Address address) const {
  const auto code = code_.upper_bound(address);
  return code != code_.end() && code->second.start <= address ? code->second.object : nullptr;
}

void JitRegistry::notice_unloaded() {
  for (auto place = loaded_.begin(); place != loaded_.end();)
    place = place->second->fingerprint.holds_in(memory_) ? std::next(place) : set_aside(place);
}

bool JitRegistry::has_too_many_unloaded() const {
  return unloaded_.size() > kMaxUnloadedModules || unloaded_bytes_ > kMaxUnloadedJitBytes;
}

std::vector<std::unique_ptr<Module>> JitRegistry::take_unloaded() {
  unloaded_bytes_ = 0;
  return std::exchange(unloaded_, {});
}

}  // namespace pysample::native
