#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>

#include "pysample/cpython/call_sites.hpp"
#include "pysample/cpython/function_set.hpp"
#include "pysample/cpython/layout.hpp"
#include "pysample/cpython/line_table.hpp"

namespace pysample::cpython {

struct Code {
  const PythonFunction* function = nullptr;  // It never changes, and lives until it is retired.
  LineTable lines;
  std::uint64_t bytecode_size = 0;
  std::uint64_t first_traceable = 0;  // In bytes. Before it, a frame is still being set up.
  Address bytecode_copies = 0;
  // The code comes from a file and has passed many checks unchanged, unlike generated code that is
  // soon freed. Lasting code is checked less thoroughly.
  bool is_lasting = false;
  bool is_generated_method = false;
};

struct CodeCalls {
  CallSites sites;
  std::uint32_t local_count = 0;          // From 3.11: the slots of a frame below its value stack.
  std::vector<std::uint32_t> loop_lines;  // One for each of the `for_loops` of `sites`.
  // For the loops asked about so far: the mpi4py method that each polls with, or null.
  mutable std::map<const WhileLoop*, const char*> polls;
};

// Code objects by address. Addresses are reused, so each is checked again for each stack.
class CodeCache {
 public:
  explicit CodeCache(const Layout& layout) : layout_(layout) {}

  // Invalidates the pointers that `find` has returned so far.
  void begin_stack();
  // Whether the current stack is one of the few for which lasting code is checked in full too.
  [[nodiscard]] bool is_checking_all() const { return stack_number_ % kFullCheckEvery == 0; }
  // Null if no code object is there.
  const Code* find(os::Memory& memory, Address address);
  // For a code object of the current stack. Its bytecode is analysed the first time. Null if the
  // object has gone.
  const CodeCalls* find_calls(os::Memory& live, Address address);

  const PythonFunction* add(PythonFunction function) { return functions_.add(std::move(function)); }
  [[nodiscard]] bool has_too_many_functions() const { return functions_.is_over_limit(); }
  // Empties the cache, and returns the owner of every PythonFunction that it has given out.
  std::shared_ptr<void> retire_functions();

 private:
  // Code counts as lasting once it has been found unchanged in more than this many stacks.
  static constexpr std::uint64_t kLastingAfter = 64;
  // In stacks. It is prime, so that full checks rotate among threads that are read in turn.
  static constexpr std::uint64_t kFullCheckEvery = 127;
  using Identity = std::array<std::uint64_t, 6>;
  // Bytes that must stay the same for an entry to be valid.
  struct Evidence {
    Address address = 0;
    std::string bytes;
  };
  struct Entry {
    Code code;
    std::optional<CodeCalls> calls;
    Identity identity{};
    std::vector<Evidence> evidence;
    std::uint64_t checked_in = 0;
    std::uint64_t checks = 0;
  };

  bool check_or_load(os::Memory& memory, Address address, Entry& entry);
  bool load(os::Memory& memory, const Identity& identity, Entry& entry);
  void load_calls(os::Memory& live, Address address, Entry& entry);
  bool is_code_object(os::Memory& memory, Address address);

  const Layout& layout_;
  std::unordered_map<Address, Entry> entries_;
  FunctionSet functions_;
  Address code_type_ = 0;
  std::uint64_t stack_number_ = 1;
};

}  // namespace pysample::cpython
