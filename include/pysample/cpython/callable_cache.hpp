#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "pysample/cpython/callee.hpp"
#include "pysample/profile/operation.hpp"

namespace pysample::cpython {

// Gives the package whose library has the code at an address. That is empty for Python's own code.
using PackageAt = std::function<std::string(Address)>;

// Tells what calling an object runs, and remembers the answers that outlast the call.
class CallableCache {
 public:
  explicit CallableCache(const Layout& layout) : layout_(layout) {}

  // `object` may be any address. Only objects that are not known to be permanent are read from
  // `memory`. Types and method tables are read from `live`, when they are first met.
  Callee find(os::Memory& memory, os::Memory& live, Address object);
  // cProfile's name, if `object` is a built-in method of a type, and otherwise null. It lives as
  // long as the cache.
  const std::string* method_name(os::Memory& memory, os::Memory& live, Address object);

  struct BoundMethod {
    Address definition = 0;  // The PyMethodDef, or 0 if `object` is no compiled method.
    Address self = 0;        // What `object` is bound to, if anything.
  };
  BoundMethod bound_method(os::Memory& memory, os::Memory& live, Address object);

  struct Named {
    // Null unless compiled code is called. It lives as long as the cache.
    const profile::CalledName* name = nullptr;
    Address self = 0;  // What `object` is bound to, unless that is a module.
  };
  Named named(os::Memory& memory, os::Memory& live, Address object, const PackageAt& package_at);

 private:
  // What the instances of a type are.
  enum class Instances : std::uint8_t {
    NotCompiled,  // Python functions, and objects that cannot be called.
    BuiltIns,
    CythonFunctions,
    FusedCythonFunctions,
    MethodDescriptors,
    SlotDescriptors,
    Wrappers,  // Their first field is the callable that they call.
    FunctionPointers,
    Classes,
    OtherCallables,
    Ufuncs,
    NumpyDispatchers,  // They pass a call on to NumPy's implementation, or to another library's.
    FortranRoutines,
    NanobindFunctions,
    NanobindMethods,  // Bound to an instance.
  };
  struct Type {
    Instances instances = Instances::NotCompiled;
    bool is_module = false;
    bool is_bound_method = false;
    bool is_permanent = false;
  };
  // A PyMethodDef.
  struct Method {
    Callee callee;
    // Whether the method's function object is made once, rather than for each instance or by each
    // run of an outer function.
    bool has_permanent_object = false;
  };
  struct Answer {
    Callee callee;
    bool is_permanent = false;
    Address wrapped = 0;  // If this is not 0, the answer is that for this other object.
  };

  Answer examine(os::Memory& memory, os::Memory& live, Address object);
  // These two give null for an address that holds no such struct.
  const Type* type_at(os::Memory& live, Address address);
  const Method* method_at(os::Memory& live, Address address, Address object, Instances kind);
  [[nodiscard]] std::optional<Type> read_type(os::Memory& live, Address address) const;
  bool is_made_once(os::Memory& live, Address object, Instances kind, const std::string& name);
  profile::CalledName read_name(os::Memory& live, Address object, Instances kind, Address key,
                                const PackageAt& package_at);
  profile::CalledName read_nanobind_name(os::Memory& memory, Address object,
                                         const PackageAt& package_at);

  const Layout& layout_;
  std::unordered_map<Address, Callee> permanent_;
  std::unordered_map<Address, std::optional<Type>> types_;
  std::unordered_map<Address, std::optional<Method>> methods_;
  std::map<std::pair<Address, Address>, std::string> names_;  // By type and PyMethodDef.
  std::set<profile::CalledName> called_names_;
  std::unordered_map<Address, const profile::CalledName*> called_by_key_;
  std::uint32_t lookups_ = 0;
};

}  // namespace pysample::cpython
