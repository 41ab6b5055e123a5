#pragma once

#include <elf.h>

#include <string>
#include <string_view>
#include <vector>

#include "pysample/native/module.hpp"

namespace pysample::native {

// A module's exported symbols, read from the process's memory: no file is needed.
class Exports {
 public:
  Exports(os::Memory& memory, const Module& module);

  // The symbol's address in the process.
  [[nodiscard]] std::optional<Address> find(std::string_view name) const;

  // Defined symbols only.
  [[nodiscard]] const std::vector<Elf64_Sym>& symbols() const { return symbols_; }
  [[nodiscard]] std::string_view name_at(std::uint32_t offset) const;

 private:
  Address bias_;
  std::vector<Elf64_Sym> symbols_;
  std::string names_;
};

// Tests the module's Bloom filter of exports, in three small reads. False positives are possible.
bool may_export(os::Memory& memory, const Module& module, std::string_view name);

}  // namespace pysample::native
