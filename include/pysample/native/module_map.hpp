#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "pysample/native/file_search.hpp"
#include "pysample/native/module.hpp"
#include "pysample/os/address_space.hpp"

namespace pysample::native {

class JitRegistry;

// Which code a process has where. A module is read when it is first asked for, and stays valid
// until it is retired, even after the process has unloaded it. Only find_jit_lists() opens files.
class ModuleMap {
 public:
  // `space` must outlive the map.
  explicit ModuleMap(os::AddressSpace& space);
  ModuleMap(const ModuleMap&) = delete;
  ModuleMap& operator=(const ModuleMap&) = delete;
  ~ModuleMap();

  // Reads the process's memory map. False, with errno set, if it cannot be read.
  bool refresh();
  // When a refresh last found that code had come or gone.
  [[nodiscard]] os::AddressSpace::TimePoint changed() const { return changed_; }
  // While this number stays the same, no library takes the place of another in find()'s answers.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }

  // These four answer as of the last refresh.
  [[nodiscard]] bool is_code(Address address) const;
  // Whether an earlier `find` has shown that the mapping at this address is no library.
  [[nodiscard]] bool is_generated(Address address) const;
  const Module* find(Address address);
  // The ELF modules whose path passes the test.
  std::vector<const Module*> select(const std::function<bool(const std::string&)>& accepts);

  // A module's path comes from the memory map and the rest from memory, and another library may
  // have been loaded between the two reads. This checks the modules that are new since the last
  // call. False if one of them may mix two libraries; find() no longer returns such a module.
  bool confirm_new_modules();

  // Finds where the loaded JIT compilers list their code, so that the first sample can name that
  // code. This reads the compilers' files on the calling thread. The files of compilers that are
  // loaded later are read in the background.
  void find_jit_lists();
  // Never waits. True if a list has been found since the last call: code that find() has called
  // anonymous may then be a JIT object.
  bool poll_jit_lists();

  // Keeps the module from being retired, even if the process unloads it.
  void pin(const Module& module);
  [[nodiscard]] bool has_too_many_unloaded() const;
  // Hands over the modules that the process has unloaded. Pointers to the other modules stay valid.
  std::vector<std::unique_ptr<Module>> take_unloaded();

  [[nodiscard]] os::AddressSpace& space() const { return space_; }
  // Any thread may use this.
  [[nodiscard]] const os::Files& files() const { return space_.files(); }

 private:
  struct Library {
    std::unique_ptr<Module> module;
    Address code = 0;  // The start of one of its executable mappings.
    bool is_pinned = false;
  };
  // The keys refer to the fields of the modules.
  using Libraries = std::map<Module::Identity, Library>;

  bool read_mappings();
  void forget_modules_of_mappings();
  [[nodiscard]] std::optional<std::size_t> index_of(Address address) const;
  std::unique_ptr<Module> read_library(std::size_t index);
  const Module* library_of(std::size_t index);
  const Module* module_of(std::size_t index);
  bool is_loaded(const Library& library);
  void search_compilers(ReadFiles where);
  void update_jit_lists();
  const Module* find_generated(Address address);

  os::AddressSpace& space_;
  std::vector<os::Mapping> mappings_;
  std::vector<Range> code_ranges_;  // Those of the executable mappings.
  mutable std::array<Range, 4> recent_gaps_{};
  mutable std::size_t next_gap_ = 0;
  std::vector<const Module*> module_by_mapping_;  // Null until it is asked for.
  std::uint64_t generation_ = 0;
  os::AddressSpace::TimePoint changed_;

  const Module anonymous_{.kind = Module::Kind::Anonymous, .name = "[jit]"};
  Libraries libraries_;
  std::vector<Libraries::iterator> unconfirmed_;
  std::vector<std::unique_ptr<Module>> rejected_;  // By confirm_new_modules().

  FileSearch jit_lists_;
  bool may_have_new_compilers_ = false;
  bool has_new_jit_list_ = false;
  std::unique_ptr<JitRegistry> jit_;
};

}  // namespace pysample::native
