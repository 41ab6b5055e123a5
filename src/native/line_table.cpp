#include "line_table.hpp"

#include <dwarf.h>

#include <algorithm>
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

// Appends the function that covers the address, and then the calls that are inlined into it there.
bool find_calls(Dwarf_Die& scope, Address address, int depth, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  if (depth > kMaxNesting || dwarf_child(&scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const bool covers = dwarf_haspc(&child, address) == 1;
    if (covers && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
      calls.push_back(child);
    const bool may_hold = covers || tag == DW_TAG_namespace || tag == DW_TAG_module;
    if ((may_hold && find_calls(child, address, depth + 1, calls)) || covers) return true;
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

std::string text_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

SourceLine line_of_call(Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return source_line(dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr),
                     number_of(call, DW_AT_call_line));
}

SourceLine line_of_instruction(Dwarf_Die& unit, Address address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return source_line(dwarf_linesrc(row, nullptr, nullptr), static_cast<std::uint64_t>(line));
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
  std::vector<Dwarf_Die> scopes;
  find_calls(unit, address, 0, scopes);
  const auto inlined = std::ranges::find_if(
      scopes, [](Dwarf_Die& scope) { return dwarf_tag(&scope) == DW_TAG_inlined_subroutine; });
  return inlined != scopes.end() ? line_of_call(unit, *inlined)
                                 : line_of_instruction(unit, address);
}

std::vector<DebugCall> LineTable::calls_at(Address address) const {
  Dwarf_Die unit;
  if (!find_unit(dwarf_.get(), address, unit)) return {};
  std::vector<Dwarf_Die> scopes;
  find_calls(unit, address, 0, scopes);
  std::vector<DebugCall> calls;
  SourceLine place = line_of_instruction(unit, address);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    int first_line = 0;
    dwarf_decl_line(&*scope, &first_line);
    calls.push_back({text_of(*scope, DW_AT_name), source_line(dwarf_decl_file(&*scope), first_line),
                     place, text_of(unit, DW_AT_comp_dir)});
    place = line_of_call(unit, *scope);
  }
  return calls;
}

}  // namespace pysample::native
