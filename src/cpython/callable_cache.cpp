#include "pysample/cpython/callable_cache.hpp"

#include <fmt/format.h>

#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

// Even a type or a module's function can be freed, and its address be used again. Forgetting
// everything after this many lookups limits how long a wrong answer lasts, and bounds the caches.
constexpr std::uint32_t kLookupsBeforeForgetting = 4096;
// A partial of a bound method of a Cython function needs three steps. Garbage may form a circle.
constexpr int kMaxWrappers = 8;
// ctypes puts one class between a function pointer and CFuncPtr. Programs rarely add more.
constexpr int kMaxBases = 8;
// Enough for the names that C++ binding generators make up.
constexpr std::size_t kMaxNameBytes = 512;
// Every version of Cython keeps a function's qualified name within this many words of its header.
constexpr std::size_t kCythonFunctionWords = 12;

// Names are never dropped. Python and its standard library have about half as many methods.
constexpr std::size_t kMaxMethodNames = 4096;

// Bits of tp_flags.
constexpr std::uint64_t kImmutableType = 1U << 8;
constexpr std::uint64_t kHeapType = 1U << 9;
constexpr std::uint64_t kSubclassOfType = 1U << 31;

struct MethodDefinition {
  Address name;
  Address function;
};

Callee running(Address function, Callee::Kind kind = Callee::Kind::Compiled) {
  return function == 0 ? kUnknownCallee : Callee{kind, function};
}

// A subclass that defines __call__ does not count.
bool is_function_pointer_type(os::Memory& memory, const Layout& layout, Address type) {
  const Address call = memory.pointer(type + layout.object.type_call());
  for (int step = 0; step < kMaxBases; ++step) {
    if (memory.pointer(type + layout.object.type_call()) != call) break;
    const std::string name = name_of_type(memory, layout, type);
    if (name == "_ctypes.CFuncPtr" || name == "_ctypes.PyCFuncPtr") return true;
    type = memory.pointer(type + layout.object.type_base());
  }
  return false;
}

}  // namespace

Callee CallableCache::find(os::Memory& memory, os::Memory& live, Address object) {
  if (++lookups_ % kLookupsBeforeForgetting == 0) {
    permanent_.clear();
    types_.clear();
    methods_.clear();
    called_by_key_.clear();
  }
  for (int step = 0; step < kMaxWrappers; ++step) {
    if (const auto known = permanent_.find(object); known != permanent_.end()) return known->second;
    const Answer answer = examine(memory, live, object);
    if (answer.is_permanent) permanent_.emplace(object, answer.callee);
    if (answer.wrapped == 0) return answer.callee;
    object = answer.wrapped;
  }
  return kUnknownCallee;
}

const std::string* CallableCache::method_name(os::Memory& memory, os::Memory& live,
                                              Address object) {
  const auto& shape = layout_.object;
  const auto type_of = [&](Address other) { return memory.pointer(other + shape.type()); };
  const Type* kind = type_at(live, type_of(object));
  if (kind == nullptr) return nullptr;
  Address owner = 0;
  Address method = 0;
  if (kind->instances == Instances::MethodDescriptors) {
    owner = memory.pointer(object + shape.header);
    method = memory.pointer(object + shape.descriptor_method());
  } else if (kind->instances == Instances::BuiltIns) {
    owner = type_of(memory.pointer(object + shape.built_in_self()));
    method = memory.pointer(object + shape.header);
  }
  const Type* type = owner != 0 ? type_at(live, owner) : nullptr;
  if (type == nullptr || type->is_module || type->instances == Instances::Classes) return nullptr;
  if (const auto known = names_.find({owner, method}); known != names_.end()) return &known->second;
  const std::string name = live.c_string(live.pointer(method), kMaxNameBytes);
  if (name.empty() || names_.size() == kMaxMethodNames) return nullptr;
  return &(names_[{owner, method}] = fmt::format("<method '{}' of '{}' objects>", name,
                                                 name_of_type(live, layout_, owner)));
}

CallableCache::BoundMethod CallableCache::bound_method(os::Memory& memory, os::Memory& live,
                                                       Address object) {
  const auto& shape = layout_.object;
  const auto type_of = [&](Address other) {
    return type_at(live, memory.pointer(other + shape.type()));
  };
  BoundMethod method;
  const Type* type = type_of(object);
  if (type != nullptr && type->is_bound_method) {
    method.self = memory.pointer(object + shape.header + sizeof(Address));
    object = memory.pointer(object + shape.header);
    type = type_of(object);
  }
  const Instances kind = type != nullptr ? type->instances : Instances::NotCompiled;
  if (kind == Instances::MethodDescriptors) {
    method.definition = memory.pointer(object + shape.descriptor_method());
  } else if (kind == Instances::BuiltIns) {
    method.definition = memory.pointer(object + shape.header);
    if (method.self == 0) method.self = memory.pointer(object + shape.built_in_self());
  } else if (kind == Instances::CythonFunctions) {
    method.definition = memory.pointer(object + shape.header);
    // Built for the limited API, a Cython function holds a built-in instead of a PyMethodDef.
    if (method_at(live, method.definition, object, kind) == nullptr)
      method.definition = memory.pointer(method.definition + shape.header);
  }
  return method;
}

CallableCache::Answer CallableCache::examine(os::Memory& memory, os::Memory& live, Address object) {
  const auto& shape = layout_.object;
  const Type* type = type_at(live, memory.pointer(object + shape.type()));
  if (type == nullptr) return {kUnknownCallee};
  const auto first_field = [&] { return memory.pointer(object + shape.header); };
  const auto from_method = [&](Address address) {
    const Method* method = method_at(live, address, object, type->instances);
    return method != nullptr ? Answer{method->callee, method->has_permanent_object}
                             : Answer{kUnknownCallee};
  };

  switch (type->instances) {
    case Instances::NotCompiled:
      return {};
    case Instances::BuiltIns:
      return from_method(first_field());
    case Instances::CythonFunctions:
    case Instances::FusedCythonFunctions: {
      Answer answer = from_method(first_field());
      // Built for the limited API, a Cython function holds a built-in instead of a PyMethodDef.
      if (answer.callee == kUnknownCallee) answer.wrapped = first_field();
      return answer;
    }
    case Instances::MethodDescriptors: {
      const Callee callee = from_method(memory.pointer(object + shape.descriptor_method())).callee;
      return {callee, callee != kUnknownCallee};
    }
    case Instances::SlotDescriptors: {
      const Callee callee = running(memory.pointer(object + shape.descriptor_slot_function()));
      return {callee, callee != kUnknownCallee};
    }
    case Instances::Wrappers:
      return {.callee = kUnknownCallee, .wrapped = first_field()};
    case Instances::FunctionPointers:
      // The first field of a ctypes object points at its value.
      return {running(memory.pointer(first_field()), Callee::Kind::Pointer)};
    case Instances::Classes: {
      const Type* called = type_at(live, object);
      if (called == nullptr) return {kUnknownCallee};
      return {{.kind = Callee::Kind::Compiled}, called->is_permanent};
    }
    default:
      return {{.kind = Callee::Kind::Compiled}};
  }
}

const CallableCache::Type* CallableCache::type_at(os::Memory& live, Address address) {
  const auto [entry, is_new] = types_.try_emplace(address);
  std::optional<Type>& type = entry->second;
  if (is_new) type = read_type(live, address);
  return type ? &*type : nullptr;
}

std::optional<CallableCache::Type> CallableCache::read_type(os::Memory& live,
                                                            Address address) const {
  os::CachedMemory memory(live);
  const auto& shape = layout_.object;
  const auto field = [&](Offset offset) { return memory.pointer(address + offset); };
  const std::uint64_t metatype_flags = memory.pointer(field(shape.type()) + shape.type_flags());
  const std::string name = name_of_type(memory, layout_, address);
  if ((metatype_flags & kSubclassOfType) == 0 || name.empty()) return std::nullopt;

  const std::uint64_t flags = field(shape.type_flags());
  // A class statement can use any name, but it makes a heap type, and its name has no dot.
  const auto is_static = [&](std::string_view wanted) {
    return (flags & kHeapType) == 0 && name == wanted;
  };
  const auto instances = [&] {
    if (field(shape.type_call()) == 0 || is_static("function")) return Instances::NotCompiled;
    if ((flags & kSubclassOfType) != 0) return Instances::Classes;
    if (is_static("builtin_function_or_method") || is_static("builtin_method")) {
      return Instances::BuiltIns;
    }
    if (is_static("method_descriptor") || is_static("classmethod_descriptor")) {
      return Instances::MethodDescriptors;
    }
    if (is_static("wrapper_descriptor")) return Instances::SlotDescriptors;
    if (is_static("method") || is_static("instancemethod") || is_static("method-wrapper") ||
        name == "functools.partial") {
      return Instances::Wrappers;
    }
    if (name.ends_with("cython_function_or_method")) return Instances::CythonFunctions;
    if (name.ends_with("fused_cython_function")) return Instances::FusedCythonFunctions;
    if (name == "numpy.ufunc") return Instances::Ufuncs;
    if (name == "numpy._ArrayFunctionDispatcher") return Instances::NumpyDispatchers;
    if (is_static("fortran")) return Instances::FortranRoutines;
    if (name == "nanobind.nb_func" || name == "nanobind.nb_method")
      return Instances::NanobindFunctions;
    if (name == "nanobind.nb_bound_method") return Instances::NanobindMethods;
    return is_function_pointer_type(memory, layout_, address) ? Instances::FunctionPointers
                                                              : Instances::OtherCallables;
  };
  return Type{.instances = instances(),
              .is_module = is_static("module"),
              .is_bound_method = is_static("method"),
              .is_permanent = (flags & kHeapType) == 0 || (flags & kImmutableType) != 0};
}

const CallableCache::Method* CallableCache::method_at(os::Memory& live, Address address,
                                                      Address object, Instances kind) {
  const auto [entry, is_new] = methods_.try_emplace(address);
  std::optional<Method>& method = entry->second;
  if (is_new) {
    const auto definition = live.read<MethodDefinition>(address).value_or(MethodDefinition{});
    const std::string name = live.c_string(definition.name, kMaxNameBytes);
    if (name.empty() || definition.function == 0) return nullptr;
    // The object may have been freed since the memory was copied, so it counts as permanent only if
    // the live object still points at this PyMethodDef.
    method = Method{running(definition.function),
                    is_made_once(live, object, kind, name) &&
                        live.pointer(object + layout_.object.header) == address};
  }
  return method ? &*method : nullptr;
}

bool CallableCache::is_made_once(os::Memory& live, Address object, Instances kind,
                                 const std::string& name) {
  const auto& shape = layout_.object;
  const auto type_of = [&](Address other) { return live.pointer(other + shape.type()); };
  if (kind == Instances::BuiltIns) {
    const Type* owner = type_at(live, type_of(live.pointer(object + shape.built_in_self())));
    return owner != nullptr && owner->is_module;
  }
  // A fused function is copied each time that it is bound to an instance.
  if (kind != Instances::CythonFunctions) return false;

  // The qualified name of an inner function contains "<locals>". Its place depends on the version
  // of Cython, so all the strings that the function refers to are looked at.
  bool has_name = false;
  for (const Address field : live.array<Address>(object + shape.header, kCythonFunctionWords)) {
    if (field == 0 || name_of_type(live, layout_, type_of(field)) != "str") continue;
    const std::string text = read_str(live, layout_, field).value_or("");
    if (text.find("<locals>") != std::string::npos) return false;
    has_name = has_name || text.ends_with(name);
  }
  return has_name;
}

}  // namespace pysample::cpython
