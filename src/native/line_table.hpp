#pragma once

#include <elfutils/libdw.h>

#include <memory>

#include "pysample/native/elf_file.hpp"
#include "pysample/native/symbols.hpp"

namespace pysample::native {

// Source lines from DWARF.
class LineTable {
 public:
  // Null if the file has none, or more than the profiler can afford to hold.
  static std::unique_ptr<LineTable> of(const ElfFile& file);

  // `cost` is its part of the budget for all line tables, which it gives back in the end.
  LineTable(Dwarf* dwarf, std::uint64_t cost);
  LineTable(const LineTable&) = delete;
  LineTable& operator=(const LineTable&) = delete;
  ~LineTable();

  // In inlined code, the line that the enclosing function called it from.
  [[nodiscard]] SourceLine at(Address address) const;
  // The function at the address and those that are inlined into it there, innermost first.
  [[nodiscard]] std::vector<DebugCall> calls_at(Address address) const;

 private:
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
  std::uint64_t cost_;
};

}  // namespace pysample::native
