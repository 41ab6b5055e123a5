// The part of CallableCache that names what is called. NumPy's ufuncs, and all the functions that
// pybind11, nanobind or f2py makes, share one C function each. So only the object tells their
// names.
#include <fmt/format.h>

#include "pysample/cpython/callable_cache.hpp"
#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

using profile::CalledName;

constexpr std::size_t kLongestName = 128;
// Names are never dropped, since samples point at them.
constexpr std::size_t kMaxCalledNames = 8192;
constexpr Address kPointerSize = sizeof(Address);

bool is_dotted_name(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter > '\x7f';
  });
}

std::string identifier_at(os::Memory& memory, Address address) {
  std::string text = memory.c_string(address, kLongestName);
  return is_dotted_name(text) ? text : std::string();
}

std::string in_class(std::string_view type, const std::string& method) {
  if (type.empty() || method.empty()) return method;
  return fmt::format("{}.{}", type.substr(type.rfind('.') + 1), method);
}

// pybind11 begins a method's documentation with "refine(self: module.Mesh".
std::string class_of_pybind11_method(os::Memory& memory, Address definition,
                                     const std::string& name) {
  const std::string start = name + "(self: ";
  const std::string text =
      memory.bytes(memory.pointer(definition + 3 * kPointerSize), 2 * kLongestName);
  if (!text.starts_with(start)) return {};
  return text.substr(start.size(), text.find_first_of(",)") - start.size());
}

}  // namespace

CalledName CallableCache::read_nanobind_name(os::Memory& memory, Address object,
                                             const PackageAt& package_at) {
  // The record of the first overload follows the object. These count its words.
  constexpr Address kImplementation = 4, kFirstName = 7, kLastName = 10, kScopeAfterName = 2;
  const auto& shape = layout_.object;
  const Address record =
      object + memory.pointer(memory.pointer(object + shape.type()) + shape.type_basic_size());
  for (Address at = record + kFirstName * kPointerSize; at <= record + kLastName * kPointerSize;
       at += kPointerSize) {
    const std::string name = identifier_at(memory, memory.pointer(at));
    if (name.empty()) continue;
    // The class is in the record or in the object, depending on the version.
    std::string scope;
    for (Address field = object + shape.header;
         scope.empty() && field <= at + kScopeAfterName * kPointerSize;
         field = field + kPointerSize == record ? at + kScopeAfterName * kPointerSize
                                                : field + kPointerSize) {
      const Address other = memory.pointer(field);
      const Type* type = type_at(memory, memory.pointer(other + shape.type()));
      if (type != nullptr && type->instances == Instances::Classes &&
          type_at(memory, other) != nullptr)
        scope = identifier_at(memory, memory.pointer(other + shape.type_name()));
    }
    return {in_class(scope, name),
            package_at(memory.pointer(record + kImplementation * kPointerSize))};
  }
  return {};
}

CalledName CallableCache::read_name(os::Memory& live, Address object, Instances kind, Address key,
                                    const PackageAt& package_at) {
  os::CachedMemory memory(live);
  const auto& shape = layout_.object;
  const auto field = [&](Address index) {
    return memory.pointer(object + shape.header + index * kPointerSize);
  };
  switch (kind) {
    case Instances::Ufuncs: {
      // NumPy's own ufuncs may have no list of loops.
      const Address loop = field(2) != 0 ? memory.pointer(field(2)) : 0;
      return {identifier_at(memory, key), loop != 0 ? package_at(loop) : "numpy"};
    }
    case Instances::FortranRoutines:
      return {
          identifier_at(memory, memory.pointer(key)),
          package_at(memory.pointer(memory.pointer(object + shape.type()) + shape.type_call()))};
    case Instances::NanobindFunctions:
      return read_nanobind_name(memory, object, package_at);
    case Instances::Classes: {
      // Only a compiled class has its module in its name.
      const std::string name = name_of_type(memory, layout_, object);
      if (name.find('.') == std::string::npos) return {};
      std::string package = package_at(memory.pointer(object + shape.type_new()));
      if (package.empty()) return {};
      return {name.substr(name.rfind('.') + 1), std::move(package)};
    }
    default:
      break;
  }
  const std::string name = identifier_at(memory, memory.pointer(key));
  const std::string package = package_at(memory.pointer(key + kPointerSize));
  const std::string owner =
      kind == Instances::BuiltIns
          ? name_of_type(memory, layout_, memory.pointer(field(1) + shape.type()))
          : "";
  if (owner != "PyCapsule" && owner.find("pybind11") == std::string::npos) return {name, package};
  return {in_class(class_of_pybind11_method(memory, key, name), name), package};
}

CallableCache::Named CallableCache::named(os::Memory& memory, os::Memory& live, Address object,
                                          const PackageAt& package_at) {
  constexpr int kMaxSteps = 4;
  // These count the words after an object's header.
  constexpr Address kUfuncName = 5, kFortranDefinition = 1, kDispatched = 3;
  const auto& shape = layout_.object;
  const auto field = [&](Address index) {
    return memory.pointer(object + shape.header + index * kPointerSize);
  };
  Named result;
  for (int step = 0; step < kMaxSteps && object != 0; ++step) {
    const Type* type = type_at(live, memory.pointer(object + shape.type()));
    if (type == nullptr) break;
    // An object that takes the place of a freed one has another key.
    Address key = 0;
    switch (type->instances) {
      case Instances::Wrappers:
        if (type->is_bound_method) result.self = field(1);
        object = field(0);
        continue;
      case Instances::NumpyDispatchers:
        object = field(kDispatched);
        continue;
      case Instances::NanobindMethods:
        result.self = field(2);
        object = field(1);
        continue;
      case Instances::BuiltIns:
        key = field(0);
        if (const Type* owner = type_at(live, memory.pointer(field(1) + shape.type()));
            owner != nullptr && !owner->is_module && result.self == 0)
          result.self = field(1);
        break;
      case Instances::CythonFunctions:
        key = field(0);
        break;
      case Instances::MethodDescriptors:
        key = memory.pointer(object + shape.descriptor_method());
        break;
      case Instances::Ufuncs:
        key = field(kUfuncName);
        break;
      case Instances::FortranRoutines:
        key = field(kFortranDefinition);
        break;
      case Instances::Classes:
        key = memory.pointer(object + shape.type_name());
        break;
      case Instances::NanobindFunctions:
        key = object;
        break;
      default:
        return result;
    }
    const auto [entry, is_new] = called_by_key_.try_emplace(key);
    if (is_new && called_names_.size() < kMaxCalledNames) {
      CalledName name = read_name(live, object, type->instances, key, package_at);
      if (!name.name.empty()) entry->second = &*called_names_.insert(std::move(name)).first;
    }
    result.name = entry->second;
    break;
  }
  return result;
}

}  // namespace pysample::cpython
