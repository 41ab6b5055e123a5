#include "pysample/native/module_map.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "jit_registry.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::native {
namespace {

using Clock = std::chrono::steady_clock;

// One stack may bring several new modules.
constexpr std::chrono::milliseconds kFresh{1};

bool is_c_library(const std::string& name) {
  constexpr std::array kPrefixes{"libc.so",    "libc-2.",  "libm.so",  "libm-2.",
                                 "libpthread", "libdl.so", "libdl-2.", "ld-linux",
                                 "ld-2.",      "ld-musl",  "[vdso]"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

ModuleMap::ModuleMap(pid_t pid)
    : memory_(pid), files_(pid), jit_(std::make_unique<JitRegistry>(memory_)) {}

ModuleMap::~ModuleMap() = default;

bool ModuleMap::refresh() {
  const auto maps = os::read_proc(os::live_thread(memory_.pid()), "maps");
  if (!maps) return false;
  const auto before = std::exchange(mappings_, os::parse_code_mappings(*maps));
  module_by_mapping_.assign(mappings_.size(), nullptr);
  jit_->forget_unloaded();
  refreshed_ = Clock::now();
  const auto identity = [](const os::Mapping& mapping) {
    return std::pair(mapping.range.start, mapping.inode);
  };
  if (!before.empty() && !std::ranges::equal(before, mappings_, {}, identity, identity))
    changed_ = refreshed_;
  return true;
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

std::unique_ptr<Module> ModuleMap::read_module(std::size_t index) {
  const os::Mapping& code = mappings_[index];
  std::unique_ptr<Module> module;
  if (code.inode != 0 || code.path == "[vdso]") {
    const auto header = std::find_if(
        mappings_.rend() - static_cast<std::ptrdiff_t>(index) - 1, mappings_.rend(),
        [&](const auto& other) { return other.offset == 0 && other.path == code.path; });
    if (header != mappings_.rend()) {
      module = read_elf_module(memory_, header->range.start, code.range.start, code.offset);
    }
  }
  if (module) {
    module->path = code.path;
    module->name = code.path.substr(code.path.rfind('/') + 1);
    module->inode = code.inode;
    module->is_program = code.path == files_.executable_path();
    module->is_c_library = is_c_library(module->name);
  } else {
    module = std::make_unique<Module>();
    module->kind = Module::Kind::Anonymous;
    module->name = "[jit]";
  }
  return module;
}

const Module* ModuleMap::known_like(const Module& module) const {
  const auto known = std::find_if(modules_.begin(), modules_.end(), [&](const auto& other) {
    return other->bias == module.bias && other->inode == module.inode &&
           other->path == module.path && other->fingerprint == module.fingerprint;
  });
  return known == modules_.end() ? nullptr : known->get();
}

const Module* ModuleMap::module_of(std::size_t index) {
  if (module_by_mapping_[index] != nullptr) return module_by_mapping_[index];
  auto module = read_module(index);
  const Module* known = known_like(*module);
  if (known == nullptr) {
    known = modules_.emplace_back(std::move(module)).get();
    if (known->inode != 0) unconfirmed_.emplace_back(known, mappings_[index].range.start);
  }
  return module_by_mapping_[index] = known;
}

bool ModuleMap::confirm_new_modules() {
  if (unconfirmed_.empty() || !refresh()) return true;
  const std::size_t mistakes = mistaken_.size();
  for (const auto& [module, code] : std::exchange(unconfirmed_, {})) {
    if (const auto index = index_of(code); index && mappings_[*index].inode == module->inode)
      continue;
    const auto place = std::ranges::find(modules_, module, &std::unique_ptr<Module>::get);
    mistaken_.push_back(std::move(*place));
    modules_.erase(place);
  }
  return mistaken_.size() == mistakes;
}

// A file without its header in memory suggests that the map is old.
bool ModuleMap::is_doubtful(std::size_t index) {
  return module_by_mapping_[index] == nullptr && mappings_[index].inode != 0 &&
         read_module(index)->kind == Module::Kind::Anonymous;
}

const Module* ModuleMap::find(Address address) {
  auto index = index_of(address);
  if (index && Clock::now() - refreshed_ > kFresh && is_doubtful(*index) && refresh())
    index = index_of(address);
  if (!index) return nullptr;
  const Module* module = module_of(*index);
  if (module->kind != Module::Kind::Anonymous) return module;
  const Module* compiled = jit_->find(address, *this);
  return compiled != nullptr ? compiled : module;
}

std::vector<const Module*> ModuleMap::select(
    const std::function<bool(const std::string&)>& accepts) {
  std::vector<const Module*> selected;
  for (std::size_t index = 0; index < mappings_.size(); ++index) {
    const os::Mapping& mapping = mappings_[index];
    if (!mapping.executable || mapping.inode == 0 || !accepts(mapping.path)) continue;
    const Module* module = module_of(index);
    if (module->kind == Module::Kind::Elf && (selected.empty() || selected.back() != module)) {
      selected.push_back(module);
    }
  }
  return selected;
}

}  // namespace pysample::native
