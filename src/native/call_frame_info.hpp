#pragma once

#include <optional>

#include "pysample/native/module.hpp"
#include "pysample/native/unwind_rule.hpp"

struct unw_addr_space;

namespace pysample::native {

// Reads .eh_frame from the process's memory. libunwind interprets it, once for each address: it
// takes one step over symbolic registers, and what it computes from them is the rule.
class CallFrameInfo {
 public:
  struct Entry {
    Address address;
    Range code;
  };

  explicit CallFrameInfo(os::Memory& memory);
  CallFrameInfo(const CallFrameInfo&) = delete;
  CallFrameInfo& operator=(const CallFrameInfo&) = delete;
  ~CallFrameInfo();

  std::optional<Entry> find(const Module& module, Address pc);
  UnwindRule rule(const Entry& entry, Address pc);
  // Where each stretch of code with one rule begins, in order. Empty if that is not known.
  std::vector<Address> row_starts(const Entry& entry);
  // Where the function begins. This differs from the start of `entry` if the entry covers a cold
  // part that the compiler split off from the function.
  Address function_of(const Module& module, const Entry& entry);

 private:
  std::optional<Entry> entry_if_covers(Address address, Address pc);
  std::optional<Entry> search_entries(Range entries, Address pc);
  UnwindRule probe_rule(const Entry& entry, Address pc, std::uint64_t salt);

  os::Memory& memory_;
  unw_addr_space* space_;
};

}  // namespace pysample::native
