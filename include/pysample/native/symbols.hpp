#pragma once

#include <elf.h>

#include <memory>
#include <string>
#include <vector>

#include "pysample/native/module.hpp"
#include "pysample/os/process_files.hpp"

namespace pysample::native {

class CythonLines;
class ElfFile;
class Exports;
class LineTable;

struct SourceLine {
  std::string file;
  std::uint32_t line = 0;
};

// A call that is under way at an instruction, as the debug information gives it. It may be inlined.
struct DebugCall {
  std::string function;
  SourceLine definition;
  SourceLine place;          // The line of the function that is executing.
  std::string build_folder;  // The two files may be relative to it.
};

// The names and lines of one binary, by address in the file, so that processes can share them. They
// come from the debug file or the binary's own file, with its MiniDebugInfo. If neither can be
// read, the names come from the exported symbols in the process's memory.
class Symbols {
 public:
  Symbols(const Module& module, const os::Files& files, os::Memory& memory, bool with_lines);
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;
  ~Symbols();

  // The symbol as the linker spells it. Empty if no symbol covers the address: the nearest symbol
  // is never used instead.
  [[nodiscard]] std::string name_at(Address address, bool global_only = false) const;
  [[nodiscard]] SourceLine line_at(Address address) const;
  // The calls at the address that have a line in a Cython source, with that line as their place,
  // innermost first. There are several where the C compiler has inlined one into another.
  [[nodiscard]] std::vector<DebugCall> cython_calls_at(Address address, const os::Files& files);

 private:
  struct Symbol {
    Address start;
    std::uint32_t size : 30;
    std::uint32_t local : 1;
    std::uint32_t in_mini_file : 1;
    std::uint32_t name;
  };
  void add(const Elf64_Sym& symbol, bool in_mini_file = false);
  [[nodiscard]] std::string name_of(const Symbol& function) const;
  void fill_buckets();
  [[nodiscard]] std::size_t bucket_of(Address address) const;

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> mini_file_;
  std::unique_ptr<Exports> exports_;
  std::unique_ptr<LineTable> lines_;
  std::unique_ptr<CythonLines> cython_;
  // A library can have half a million functions, of which a profile meets a few hundred. So they
  // are not sorted, and only chained in buckets of addresses. Each link is an index plus 1.
  std::vector<Symbol> functions_;
  std::vector<std::uint32_t> first_in_bucket_, next_in_bucket_;
  Address lowest_ = 0;
  int bucket_bits_ = 0;
};

}  // namespace pysample::native
