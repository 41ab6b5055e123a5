#include "line_table.hpp"

#include <dwarf.h>

#include <atomic>

namespace pysample::native {
namespace {

// libdw holds a file's debug sections whole. All files together get this much.
constexpr std::uint64_t kBudgetBytes = std::uint64_t{16} << 20;
// Real scopes nest far less deeply. The limit keeps a damaged file from overflowing the stack.
constexpr int kMaxNesting = 64;

std::atomic<std::uint64_t> spent = 0;  // Of kBudgetBytes.

bool find_unit(Dwarf* dwarf, Address address, Dwarf_Die& unit) {
  if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return true;
  // Clang writes no address index.
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, address) == 1) return true;
  }
  return false;
}

bool find_inlined_call(Dwarf_Die& scope, Address address, int depth, Dwarf_Die& call) {
  Dwarf_Die child;
  if (depth > kMaxNesting || dwarf_child(&scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const bool covers = dwarf_haspc(&child, address) == 1;
    if (covers && tag == DW_TAG_inlined_subroutine) {
      call = child;
      return true;
    }
    if ((covers || tag == DW_TAG_namespace || tag == DW_TAG_module) &&
        find_inlined_call(child, address, depth + 1, call)) {
      return true;
    }
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

SourceLine source_line(const char* file, std::uint64_t line) {
  return file != nullptr ? SourceLine{file, static_cast<std::uint32_t>(line)} : SourceLine{};
}

}  // namespace

std::unique_ptr<LineTable> LineTable::of(const ElfFile& file) {
  if (file.section(".debug_line") == nullptr) return nullptr;
  std::uint64_t cost = 0;
  for (const Section& section : file.sections()) {
    if (section.name.starts_with(".debug_")) {
      cost += std::min(section.size, kBudgetBytes) + std::min(section.inflated_size, kBudgetBytes);
    }
  }
  if (spent + cost >= kBudgetBytes) return nullptr;
  Dwarf* dwarf = dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr);
  return dwarf != nullptr ? std::make_unique<LineTable>(dwarf, cost) : nullptr;
}

LineTable::LineTable(Dwarf* dwarf, std::uint64_t cost) : dwarf_(dwarf, dwarf_end), cost_(cost) {
  spent += cost_;
}

LineTable::~LineTable() { spent -= cost_; }

SourceLine LineTable::at(Address address) const {
  Dwarf_Die unit;
  if (!find_unit(dwarf_.get(), address, unit)) return {};
  Dwarf_Die call;
  Dwarf_Files* files = nullptr;
  if (find_inlined_call(unit, address, 0, call) && dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    return source_line(dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr),
                       number_of(call, DW_AT_call_line));
  }
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return source_line(dwarf_linesrc(row, nullptr, nullptr), static_cast<std::uint64_t>(line));
}

}  // namespace pysample::native
