#include "pysample/native/module_map.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "jit_registry.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/limits.hpp"
#include "pysample/profile/c_library.hpp"

namespace pysample::native {
namespace {

// The head of a JIT list is a local symbol, and searching every library's file for it would take
// seconds. So only files with "llvm" in their name are searched.
bool is_compiler(const std::string& path) {
  return ::strcasestr(path.c_str() + path.rfind('/') + 1, "llvm") != nullptr;
}

std::optional<Address> find_jit_descriptor(const ElfFile& file) {
  return file.find_symbol("__jit_debug_descriptor");
}

// The paths count too, since a new file often gets the inode of one that was just deleted.
bool is_same_code(const os::Mapping& a, const os::Mapping& b) {
  return a.range.start == b.range.start && a.inode == b.inode && a.path == b.path;
}

}  // namespace

ModuleMap::ModuleMap(os::AddressSpace& space)
    : space_(space),
      jit_lists_(find_jit_descriptor),
      jit_(std::make_unique<JitRegistry>(space.memory())) {}

ModuleMap::~ModuleMap() = default;

bool ModuleMap::read_mappings() {
  auto mappings = space_.read_code_mappings();
  if (!mappings) return false;
  const auto before = std::exchange(mappings_, std::move(*mappings));
  code_ranges_.clear();
  recent_gaps_ = {};
  for (const os::Mapping& mapping : mappings_) {
    if (mapping.executable) code_ranges_.push_back(mapping.range);
  }
  if (std::ranges::equal(before, mappings_, is_same_code)) return true;
  if (!before.empty()) changed_ = space_.now();
  may_have_new_compilers_ = true;
  forget_modules_of_mappings();
  return true;
}

void ModuleMap::forget_modules_of_mappings() {
  module_by_mapping_.assign(mappings_.size(), nullptr);
  ++generation_;
}

bool ModuleMap::refresh() {
  if (!read_mappings()) return false;
  // A library that was rebuilt and loaded again can leave the memory map just as it was.
  forget_modules_of_mappings();
  jit_->notice_unloaded();
  return true;
}

// A search of a stack asks this for thousands of words, of which most point into a few large gaps
// between libraries.
bool ModuleMap::is_code(Address address) const {
  if (std::ranges::any_of(recent_gaps_, [&](const Range& gap) { return gap.contains(address); }))
    return false;
  const auto above = std::ranges::upper_bound(code_ranges_, address, {}, &Range::end);
  if (above != code_ranges_.end() && above->contains(address)) return true;
  recent_gaps_[next_gap_++ % recent_gaps_.size()] = {
      above == code_ranges_.begin() ? 0 : above[-1].end,
      above == code_ranges_.end() ? ~Address{0} : above->start};
  return false;
}

std::optional<std::size_t> ModuleMap::index_of(Address address) const {
  const auto found = std::partition_point(
      mappings_.begin(), mappings_.end(),
      [address](const os::Mapping& mapping) { return mapping.range.end <= address; });
  if (found == mappings_.end() || !found->executable || !found->range.contains(address)) {
    return std::nullopt;
  }
  return found - mappings_.begin();
}

bool ModuleMap::is_generated(Address address) const {
  const auto index = index_of(address);
  return index && module_by_mapping_[*index] == &anonymous_;
}

// Null if memory has no ELF header for the mapping.
std::unique_ptr<Module> ModuleMap::read_library(std::size_t index) {
  const os::Mapping& code = mappings_[index];
  if (code.inode == 0 && code.path != "[vdso]") return nullptr;
  const auto header =
      std::find_if(mappings_.rend() - static_cast<std::ptrdiff_t>(index) - 1, mappings_.rend(),
                   [&](const auto& other) { return other.offset == 0 && other.path == code.path; });
  if (header == mappings_.rend()) return nullptr;
  auto module =
      read_elf_module(space_.memory(), header->range.start, code.range.start, code.offset);
  if (!module) return nullptr;
  module->path = code.path;
  module->name = code.path.substr(code.path.rfind('/') + 1);
  module->inode = code.inode;
  module->is_program = code.path == files().executable_path();
  module->is_c_library = profile::is_c_library(module->name);
  return module;
}

// Like module_of(), but a mapping without an ELF header gives null and is not marked as anonymous.
// A mapping that is already marked still gives the anonymous module.
const Module* ModuleMap::library_of(std::size_t index) {
  if (module_by_mapping_[index] != nullptr) return module_by_mapping_[index];
  auto module = read_library(index);
  if (!module) return nullptr;
  const auto [place, is_new] = libraries_.try_emplace(module->identity());
  if (is_new) {
    place->second = {std::move(module), mappings_[index].range.start};
    if (mappings_[index].inode != 0) unconfirmed_.push_back(place);
  }
  return module_by_mapping_[index] = place->second.module.get();
}

const Module* ModuleMap::module_of(std::size_t index) {
  const Module* library = library_of(index);
  return module_by_mapping_[index] = library != nullptr ? library : &anonymous_;
}

const Module* ModuleMap::find(Address address) {
  auto index = index_of(address);
  // A mapped file without its header in memory suggests that the memory map is out of date.
  if (index && mappings_[*index].inode != 0 && library_of(*index) == nullptr) {
    const os::Mapping before = mappings_[*index];
    if (read_mappings()) index = index_of(address);
    // If the file is another one now, its header may be missing because it too has been unloaded.
    if (index && mappings_[*index].inode != 0 && !is_same_code(before, mappings_[*index]))
      return library_of(*index);
  }
  if (!index) return nullptr;
  const Module* module = module_of(*index);
  return module == &anonymous_ ? find_generated(address) : module;
}

std::vector<const Module*> ModuleMap::select(
    const std::function<bool(const std::string&)>& accepts) {
  std::vector<const Module*> selected;
  for (std::size_t index = 0; index < mappings_.size(); ++index) {
    const os::Mapping& mapping = mappings_[index];
    if (!mapping.executable || mapping.inode == 0 || !accepts(mapping.path)) continue;
    const Module* module = library_of(index);
    if (module == nullptr || module == &anonymous_) continue;
    if (selected.empty() || selected.back() != module) selected.push_back(module);
  }
  return selected;
}

bool ModuleMap::is_loaded(const Library& library) {
  const Module& module = *library.module;
  const auto index = index_of(library.code);
  return index && mappings_[*index].inode == module.inode &&
         mappings_[*index].path == module.path && module.fingerprint.holds_in(space_.memory());
}

bool ModuleMap::confirm_new_modules() {
  std::erase_if(unconfirmed_, [this](Libraries::iterator place) {
    const auto index = index_of(place->second.code);
    return index && space_.still_has(mappings_[*index]) && is_loaded(place->second);
  });
  if (unconfirmed_.empty() || !refresh()) return true;
  const std::size_t rejected_before = rejected_.size();
  for (const Libraries::iterator place : std::exchange(unconfirmed_, {})) {
    if (place->second.is_pinned || is_loaded(place->second)) continue;
    rejected_.push_back(std::move(place->second.module));
    libraries_.erase(place);
  }
  return rejected_.size() == rejected_before;
}

void ModuleMap::search_compilers(ReadFiles where) {
  may_have_new_compilers_ = false;
  jit_lists_.set_modules(select(is_compiler), space_, where);
}

void ModuleMap::find_jit_lists() { search_compilers(ReadFiles::OnThisThread); }

void ModuleMap::update_jit_lists() {
  if (may_have_new_compilers_) search_compilers(ReadFiles::InBackground);
  if (jit_lists_.collect(space_)) has_new_jit_list_ = true;
}

bool ModuleMap::poll_jit_lists() {
  update_jit_lists();
  return std::exchange(has_new_jit_list_, false);
}

const Module* ModuleMap::find_generated(Address address) {
  if (const Module* known = jit_->find(address)) return known;
  update_jit_lists();
  for (const Address descriptor : jit_lists_.addresses()) jit_->read_new_objects(descriptor);
  const Module* object = jit_->find(address);
  return object != nullptr ? object : &anonymous_;
}

void ModuleMap::pin(const Module& module) {
  const auto place = libraries_.find(module.identity());
  if (place != libraries_.end()) place->second.is_pinned = true;
}

// Every loaded library has an executable mapping, so the libraries beyond that number are unloaded.
bool ModuleMap::has_too_many_unloaded() const {
  return libraries_.size() + rejected_.size() > code_ranges_.size() + kMaxUnloadedModules ||
         jit_->has_too_many_unloaded();
}

std::vector<std::unique_ptr<Module>> ModuleMap::take_unloaded() {
  refresh();
  forget_modules_of_mappings();  // The refresh may have failed.
  auto unloaded = jit_->take_unloaded();
  std::ranges::move(rejected_, std::back_inserter(unloaded));
  rejected_.clear();
  for (auto place = libraries_.begin(); place != libraries_.end();) {
    if (place->second.is_pinned || is_loaded(place->second)) {
      ++place;
      continue;
    }
    std::erase(unconfirmed_, place);
    unloaded.push_back(std::move(place->second.module));
    place = libraries_.erase(place);
  }
  return unloaded;
}

}  // namespace pysample::native
