#include "pysample/cpython/method_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <span>

#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

using os::Address;

// Bounds how much of a binary's data is searched for method tables.
constexpr std::size_t kMaxDataWords = std::size_t{1} << 19;
constexpr std::size_t kMaxMethodNameBytes = 128;

// The C API fixes these for every version. All count words.
constexpr std::size_t kMethodWords = 4;  // PyMethodDef: name, function, flags, documentation.
constexpr std::size_t kModuleNameBeforeMethods = 3;
constexpr std::size_t kTypeNameBeforeMethods = 26;
constexpr std::size_t kSpecNameBeforeSlots = 3;
constexpr Address kMethodsSlot = 64;  // Py_tp_methods
constexpr Address kLargestSlot = 127;
constexpr Address kLargestFlags = 0x3FF;
constexpr Address kClassOrStatic = 0x30;

struct Owner {
  std::string name;
  bool is_type = false;

  bool operator==(const Owner&) const = default;
};

struct Method {
  std::string name;
  Owner owner;
  bool unbound = false;
  bool ambiguous = false;
};

// A binary's initialised data, as words.
class Data {
 public:
  Data(os::Memory& memory, const native::Module& module) : strings_(memory), module_(module) {
    for (const native::Segment& segment : module.segments) {
      if (!segment.writable) continue;
      const Address start = (segment.range.start + 7) & ~Address{7};
      const std::size_t known = words_.size();
      const std::size_t count =
          std::min(segment.initialised_size / sizeof(Address), kMaxDataWords - known);
      starts_.emplace_back(known, start);
      words_.resize(known + count);
      const std::size_t bytes =
          memory.read_some(start, words_.data() + known, count * sizeof(Address));
      words_.resize(known + bytes / sizeof(Address));
    }
  }

  [[nodiscard]] std::size_t size() const { return words_.size(); }
  Address operator[](std::size_t index) const { return index < words_.size() ? words_[index] : 0; }

  [[nodiscard]] Address address_of(std::size_t index) const {
    const auto part = std::find_if(starts_.rbegin(), starts_.rend(),
                                   [index](const auto& start) { return start.first <= index; });
    return part->second + (index - part->first) * sizeof(Address);
  }

  // The index of a word that points at each of the addresses, for those that have one.
  [[nodiscard]] std::multimap<Address, std::size_t> references_to(
      std::vector<Address> targets) const {
    std::multimap<Address, std::size_t> found;
    if (targets.empty()) return found;
    std::sort(targets.begin(), targets.end());
    // Many words point among the targets, and one bit rules out most of those without a search.
    std::bitset<std::size_t{1} << 16> may_be_target;
    const auto bit_of = [&](Address word) { return word / sizeof word % may_be_target.size(); };
    for (const Address target : targets) may_be_target[bit_of(target)] = true;
    for (std::size_t index = 0; index < words_.size(); ++index) {
      const Address word = words_[index];
      if (may_be_target[bit_of(word)] && std::binary_search(targets.begin(), targets.end(), word)) {
        found.emplace(word, index);
      }
    }
    return found;
  }

  [[nodiscard]] bool is_method(std::size_t index) const {
    const Address flags = (*this)[index + 2];
    // The documentation can be anywhere: NumPy adds it at run time.
    const Address documentation = (*this)[index + 3];
    if (flags == 0 || flags > kLargestFlags) return false;
    return (*this)[index + 1] > kLargestFlags && module_.segment_at((*this)[index]) != nullptr &&
           (documentation == 0 || documentation > kLargestFlags);
  }

  // The dotted Python name that the word points at, or empty.
  std::string name_at(std::size_t index) {
    if (module_.segment_at((*this)[index]) == nullptr) return {};
    std::string name = strings_.c_string((*this)[index], kMaxMethodNameBytes);
    const bool is_name = std::all_of(name.begin(), name.end(), [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
    return is_name ? name : std::string();
  }

 private:
  os::CachedMemory strings_;
  const native::Module& module_;
  std::vector<Address> words_;
  std::vector<std::pair<std::size_t, Address>> starts_;
};

// A table belongs to a PyModuleDef, a static type, or the slots of a PyType_Spec.
std::map<Address, Owner> find_owners(Data& data, const std::vector<Address>& tables) {
  std::map<Address, Owner> owners;
  std::map<Address, Address> table_by_slots;
  std::vector<Address> slot_lists;
  for (const auto& [table, index] : data.references_to(tables)) {
    if (data[index - 1] == kMethodsSlot) {
      for (std::size_t slot = index - 1; data[slot] != 0 && data[slot] <= kLargestSlot; slot -= 2) {
        table_by_slots[slot_lists.emplace_back(data.address_of(slot))] = table;
      }
    } else if (auto module = data.name_at(index - kModuleNameBeforeMethods); !module.empty()) {
      owners.try_emplace(table, Owner{std::move(module), false});
    } else if (auto type = data.name_at(index - kTypeNameBeforeMethods); !type.empty()) {
      owners.try_emplace(table, Owner{std::move(type), true});
    }
  }
  for (const auto& [slots, index] : data.references_to(slot_lists)) {
    if (auto type = data.name_at(index - kSpecNameBeforeSlots); !type.empty()) {
      owners.try_emplace(table_by_slots[slots], Owner{std::move(type), true});
    }
  }
  return owners;
}

// Aliases such as acquire, acquire_lock and __enter__ share a function.
bool is_better_name(const std::string& name, const std::string& other) {
  return std::pair(name.starts_with('_'), name.size()) <
         std::pair(other.starts_with('_'), other.size());
}

// Functions such as exec_builtin and exec_dynamic share an address only because the linker merged
// their equal code. Their names are not aliases.
bool are_aliases(const std::string& name, const std::string& other) {
  return name.starts_with('_') || other.starts_with('_') || name.starts_with(other) ||
         other.starts_with(name);
}

bool is_set(const Owner& owner) { return owner.name == "set" || owner.name == "frozenset"; }

void add_method(std::unordered_map<Address, Method>& methods, Address function, Method method) {
  const auto [entry, is_new] = methods.try_emplace(function, method);
  Method& known = entry->second;
  if (is_new || method.owner.name.empty()) return;
  if (known.name == method.name && is_set(known.owner) && is_set(method.owner) &&
      known.owner != method.owner) {
    known.owner.name = "set/frozenset";
  } else if (!known.owner.name.empty() && (known.ambiguous || known.owner != method.owner ||
                                           !are_aliases(method.name, known.name))) {
    known.ambiguous = true;
  } else if (known.owner.name.empty() || is_better_name(method.name, known.name)) {
    known = std::move(method);
  }
}

// Cython makes a variant of a function for each choice of its fused types, and names it as in
// __pyx_fuse_0_1relax.
std::string without_variant(std::string name) {
  constexpr std::string_view kPrefix = "__pyx_fuse_";
  if (!name.starts_with(kPrefix)) return name;
  const std::size_t letter = name.find_first_not_of("0123456789_", kPrefix.size());
  return name.substr(std::max(name.find_last_of("0123456789", letter) + 1, kPrefix.size()));
}

MethodName spell(const Method& method, const native::Module& module, bool is_python_itself) {
  const std::string& owner = method.owner.name;
  if (method.owner.is_type && !is_python_itself) {
    return {fmt::format("{}.{}", owner.substr(owner.rfind('.') + 1), method.name), false};
  }
  if (method.owner.is_type && !method.unbound) {
    return {fmt::format("<method '{}' of '{}' objects>", method.name, owner), true};
  }
  if (method.owner.is_type || (owner.empty() && is_python_itself)) {
    return {fmt::format("<built-in method {}>", method.name), true};
  }
  const std::string scope = owner.empty() ? module.name.substr(0, module.name.find('.')) : owner;
  return {fmt::format("<built-in method {}.{}>", scope, method.name), true};
}

}  // namespace

std::unordered_map<Address, MethodName> find_method_names(os::Memory& memory,
                                                          const native::Module& module,
                                                          bool is_python_itself) {
  Data data(memory, module);
  std::vector<std::size_t> entries;
  std::vector<Address> addresses;
  for (std::size_t index = 0; index < data.size(); ++index) {
    if (!data.is_method(index)) continue;
    entries.push_back(index);
    addresses.push_back(data.address_of(index));
    index += kMethodWords - 1;
  }
  const auto owners = find_owners(data, addresses);

  std::unordered_map<Address, Method> methods(entries.size());
  Owner owner;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::size_t index = entries[i];
    if (const auto found = owners.find(addresses[i]); found != owners.end()) {
      owner = found->second;
    } else if (i > 0 && entries[i - 1] + kMethodWords != index) {
      owner = {};
    }
    const Address function = data[index + 1];
    std::string name =
        module.has_code_at(function) ? without_variant(data.name_at(index)) : std::string();
    if (name.empty()) continue;
    add_method(methods, function - module.bias,
               {std::move(name), owner, (data[index + 2] & kClassOrStatic) != 0});
  }

  std::unordered_map<Address, MethodName> names(methods.size());
  for (const auto& [function, method] : methods) {
    if (!method.ambiguous) names.emplace(function, spell(method, module, is_python_itself));
  }
  return names;
}

}  // namespace pysample::cpython
