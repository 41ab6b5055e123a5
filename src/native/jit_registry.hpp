#pragma once

#include <map>
#include <memory>
#include <vector>

#include "pysample/native/module.hpp"

namespace pysample::native {

// Code that compilers such as numba's LLVM announce through GDB's JIT interface: a list of ELF
// objects in the process's memory, with the addresses of their sections filled in.
class JitRegistry {
 public:
  explicit JitRegistry(os::Memory& memory) : memory_(memory) {}

  // Reads the objects that the list has gained. `descriptor` is its __jit_debug_descriptor.
  void read_new_objects(Address descriptor);
  // Among the objects that have been read. Null if none has code at `address`.
  [[nodiscard]] const Module* find(Address address) const;

  // Sets aside the objects whose list entries have changed: find() no longer returns them.
  void notice_unloaded();
  [[nodiscard]] bool has_too_many_unloaded() const;
  std::vector<std::unique_ptr<Module>> take_unloaded();

 private:
  using Objects = std::map<Address, std::unique_ptr<Module>>;
  struct Code {
    Address start;
    const Module* object;
  };

  void add(Address entry, std::unique_ptr<Module> object);
  Objects::iterator set_aside(Objects::iterator place);

  os::Memory& memory_;
  Objects loaded_;                // By the address of their list entry.
  std::map<Address, Code> code_;  // The sections of `loaded_`, by their end. None overlap.
  std::vector<std::unique_ptr<Module>> unloaded_;
  std::size_t loaded_bytes_ = 0, unloaded_bytes_ = 0;  // Of the objects' images.
};

}  // namespace pysample::native
