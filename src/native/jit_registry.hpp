#pragma once

#include <map>
#include <memory>
#include <vector>

#include "pysample/native/module.hpp"

namespace pysample::native {

class ModuleMap;

// Code that compilers such as numba's LLVM announce through GDB's JIT interface: a list of ELF
// objects in the process's memory, with the addresses of their sections filled in.
class JitRegistry {
 public:
  explicit JitRegistry(os::Memory& memory) : memory_(memory) {}

  const Module* find(Address address, ModuleMap& modules);
  void forget_unloaded();

 private:
  void find_lists(ModuleMap& modules);
  void read_new_objects(Address list);
  [[nodiscard]] const Module* find_known(Address address) const;

  os::Memory& memory_;
  std::map<const Module*, Address> lists_;    // 0 for a library that was searched and has none.
  std::map<Address, const Module*> entries_;  // By the address of their list entry.
  std::vector<std::unique_ptr<Module>> objects_;
};

}  // namespace pysample::native
