#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <chrono>
#include "pysample/native/module.hpp"
#include "pysample/os/memory_map.hpp"
#include "pysample/os/process_files.hpp"

namespace pysample::native {

class JitRegistry;

// Which code a process has where. A module is read when it is first asked for, and lives as long
// as the map, even after the process has unloaded it.
class ModuleMap {
 public:
  explicit ModuleMap(pid_t pid);
  ModuleMap(const ModuleMap&) = delete;
  ModuleMap& operator=(const ModuleMap&) = delete;
  ~ModuleMap();

  // False, with errno set, if the process's map cannot be read.
  bool refresh();

  // As of the last refresh.
  [[nodiscard]] bool is_code(Address address) const { return index_of(address).has_value(); }
  const Module* find(Address address);
  // When a refresh last found that code had come or gone.
  [[nodiscard]] std::chrono::steady_clock::time_point changed() const { return changed_; }

  // A module's path comes from the map and the rest from memory, and another library may have come
  // in between. False if that befell one that was read since the last call: it is not found again.
  bool confirm_new_modules();

  // The ELF modules whose path passes the test.
  std::vector<const Module*> select(const std::function<bool(const std::string&)>& accepts);

  [[nodiscard]] const os::ProcessFiles& files() const { return files_; }

 private:
  [[nodiscard]] std::optional<std::size_t> index_of(Address address) const;
  [[nodiscard]] const Module* known_like(const Module& module) const;
  bool is_doubtful(std::size_t index);
  const Module* module_of(std::size_t index);
  [[nodiscard]] std::unique_ptr<Module> read_module(std::size_t index);

  os::ProcessMemory memory_;
  os::ProcessFiles files_;
  std::vector<os::Mapping> mappings_;
  std::vector<const Module*> module_by_mapping_;
  std::vector<std::unique_ptr<Module>> modules_, mistaken_;
  std::vector<std::pair<const Module*, Address>> unconfirmed_;  // Each with an address of its code.
  std::unique_ptr<JitRegistry> jit_;
  std::chrono::steady_clock::time_point refreshed_, changed_;
};

}  // namespace pysample::native
