#include "call_frame_info.hpp"

#include <elf.h>
#include <libunwind.h>

#include <algorithm>
#include <array>
#include <new>

#include "pysample/os/registers.hpp"
#include "signing_marks.hpp"

// Exported for remote unwinders such as perf's, though no installed header declares it.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace pysample::native {
namespace {

using os::kArchitecture;

// libunwind is given placeholder values ("symbols") instead of real registers, so that each result
// shows which register it came from. Symbols lie far above any real address, and each has a window
// of 2^40 values for offsets. The first symbols stand for the registers. Each word that is loaded
// through a symbol becomes a new symbol, numbered from kFirstLoad.
constexpr Address kSymbolic = Address{1} << 62;
constexpr int kWindowBits = 40;
constexpr unsigned kFirstLoad = 64;
constexpr std::size_t kMaxLoads = 128;
// libunwind wants a search table. It gets one of a single all-zero row, at this address.
constexpr Address kTableAddress = Address{1} << 61;

// These bound the work on one module's unwind tables: the rows of a usable index, the rows that are
// scanned to find a cold part's function, and the entries that are scanned without an index.
constexpr std::uint32_t kMaxIndexRows = 4'000'000;
constexpr std::uint32_t kMaxRowsForColdParts = 100'000;
constexpr std::size_t kMaxUnindexedEntries = 10'000;

struct IndexHeader {
  std::array<std::uint8_t, 4> version_and_encodings;
  std::int32_t entries;
  std::uint32_t row_count;
};
struct IndexRow {
  std::int32_t code, entry;  // From the header's address.
};

struct Probe {
  os::Memory& memory;
  Address entry;
  Address pc;
  std::uint64_t salt = 0;
  // libunwind reads these bytes as zeros, which are instructions that do nothing.
  std::vector<Address> hidden_bytes;
  std::vector<Address> loads;

  [[nodiscard]] Address value_of(std::uint64_t symbol) const {
    return kSymbolic + (symbol << kWindowBits) + (Address{1} << (kWindowBits - 1)) +
           salt * (symbol + 1);
  }

  [[nodiscard]] Recipe recipe_of(Address value) const {
    const std::uint64_t symbol = (value - kSymbolic) >> kWindowBits;
    const auto offset = static_cast<std::int64_t>(value - value_of(symbol));
    if (offset != static_cast<std::int32_t>(offset)) return {};
    if (symbol < os::Registers::kCount) {
      return {static_cast<std::uint8_t>(symbol), 0, static_cast<std::int32_t>(offset)};
    }
    if (symbol - kFirstLoad >= loads.size()) return {};
    Recipe recipe = recipe_of(loads[symbol - kFirstLoad]);
    if (recipe.loads == 0) recipe.offset_after_load = static_cast<std::int32_t>(offset);
    const bool fits = recipe.loads == 0 || (recipe.loads == 1 && offset == 0);
    ++recipe.loads;
    return fits && recipe.base != Recipe::kUnknown ? recipe : Recipe{};
  }
};

int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t* info, int with_rules,
                   void* probe) {
  unw_dyn_info_t table{};
  table.start_ip = pc;
  table.end_ip = pc + 1;
  table.format = UNW_INFO_FORMAT_IP_OFFSET;
  table.u.rti.segbase = static_cast<Probe*>(probe)->entry;
  table.u.rti.table_data = kTableAddress;
  table.u.rti.table_len = 1;
  return UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, info, with_rules, probe);
}

int access_mem(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
               void* context) {
  Probe& probe = *static_cast<Probe*>(context);
  if (write != 0) return -UNW_EINVAL;
  if (address == kTableAddress) {
    *value = 0;
    return 0;
  }
  if (address < kSymbolic) {
    if (!probe.memory.read(address, value, sizeof *value)) return -UNW_EINVAL;
    for (auto hidden = std::ranges::lower_bound(probe.hidden_bytes, address);
         hidden != probe.hidden_bytes.end() && *hidden - address < sizeof *value; ++hidden) {
      *value &= ~(unw_word_t{0xFF} << (*hidden - address) * 8);
    }
    return 0;
  }
  const std::uint64_t symbol = (address - kSymbolic) >> kWindowBits;
  if (probe.loads.size() == kMaxLoads || symbol >= kFirstLoad + probe.loads.size()) {
    return -UNW_EINVAL;
  }
  // An expression reads a word byte by byte, and must get the same symbol each time.
  const auto index =
      static_cast<std::size_t>(std::ranges::find(probe.loads, address) - probe.loads.begin());
  if (index == probe.loads.size()) probe.loads.push_back(address);
  *value = probe.value_of(kFirstLoad + index);
  return 0;
}

int access_reg(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
               void* context) {
  const Probe& probe = *static_cast<Probe*>(context);
  if (write != 0) return -UNW_EREADONLYREG;
#ifdef __aarch64__
  const bool is_pc = number == UNW_AARCH64_PC;
#else
  const bool is_pc = number == UNW_REG_IP;
#endif
  *value = is_pc ? probe.pc : probe.value_of(static_cast<std::uint64_t>(number));
  return 0;
}

unw_addr_space_t create_address_space() {
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_proc_info;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
    return -UNW_ENOINFO;
  };
  accessors.access_mem = access_mem;
  accessors.access_reg = access_reg;
  // libunwind calls these without checking that they are set.
  accessors.access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int, void*) -> int {
    return -UNW_EBADREG;
  };
  accessors.get_proc_name = [](unw_addr_space_t, unw_word_t, char*, std::size_t, unw_word_t*,
                               void*) -> int { return -UNW_ENOINFO; };
  unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
  if (space == nullptr) throw std::bad_alloc();
  unw_set_caching_policy(space, UNW_CACHE_NONE);
  return space;
}

bool is_aarch64() { return kArchitecture.elf_machine == EM_AARCH64; }

Probe probe_of_rules(os::Memory& memory, Address entry, Address pc, std::uint64_t salt) {
  return {memory, entry, pc, salt,
          is_aarch64() ? find_signing_marks(memory, entry) : std::vector<Address>()};
}

// Like unw_step. On aarch64, unw_step guesses where it cannot follow the table and still reports
// success, so there the table's row is looked up and applied without it.
int step_by_table(unw_cursor_t& cursor, Address pc) {
  if (!is_aarch64()) return unw_step(&cursor);
  struct Search {
    Address pc;
    std::vector<std::byte> row;
  } search{pc};
  const auto visit = [](void* context, void* row, std::size_t size, unw_word_t start,
                        unw_word_t end) -> int {
    auto& wanted = *static_cast<Search*>(context);
    if (!Range{start, end}.contains(wanted.pc)) return 0;
    wanted.row.assign(static_cast<std::byte*>(row), static_cast<std::byte*>(row) + size);
    return -UNW_ESTOPUNWIND;
  };
  unw_reg_states_iterate(&cursor, visit, &search);
  return search.row.empty() ? -UNW_ENOINFO : unw_apply_reg_state(&cursor, search.row.data());
}

// 0 unless the index has the one encoding that linkers write.
std::uint32_t row_count(os::Memory& memory, const Module& module) {
  constexpr std::array<std::uint8_t, 4> kUsual{1, 0x1B, 0x03, 0x3B};
  const auto header = memory.read<IndexHeader>(module.unwind_index);
  const bool usable =
      header && header->version_and_encodings == kUsual && header->row_count <= kMaxIndexRows;
  return usable ? header->row_count : 0;
}

}  // namespace

CallFrameInfo::CallFrameInfo(os::Memory& memory)
    : memory_(memory), space_(create_address_space()) {}

CallFrameInfo::~CallFrameInfo() { unw_destroy_addr_space(space_); }

std::optional<CallFrameInfo::Entry> CallFrameInfo::entry_if_covers(Address address, Address pc) {
  Probe probe{memory_, address, pc};
  unw_proc_info_t info{};
  if (find_proc_info(space_, pc, &info, 0, &probe) < 0 || info.end_ip == 0) return std::nullopt;
  return Entry{address, {info.start_ip, info.end_ip}};
}

std::optional<CallFrameInfo::Entry> CallFrameInfo::search_entries(Range entries, Address pc) {
  struct Start {
    std::uint32_t length, common_entry;
  };
  Address address = entries.start;
  for (std::size_t count = 0; count < kMaxUnindexedEntries && entries.contains(address); ++count) {
    const auto start = memory_.read<Start>(address);
    if (!start || start->length == 0) break;
    if (start->common_entry != 0) {
      if (const auto entry = entry_if_covers(address, pc)) return entry;
    }
    address += sizeof start->length + start->length;
  }
  return std::nullopt;
}

std::optional<CallFrameInfo::Entry> CallFrameInfo::find(const Module& module, Address pc) {
  const Address index = module.unwind_index;
  if (index == 0) return search_entries(module.unwind_entries, pc);
  Address found = 0;
  for (std::uint32_t low = 0, high = row_count(memory_, module); low < high;) {
    const std::uint32_t middle = low + (high - low) / 2;
    const auto row =
        memory_.read<IndexRow>(index + sizeof(IndexHeader) + middle * sizeof(IndexRow));
    if (!row) return std::nullopt;
    if (index + row->code <= pc) {
      found = index + row->entry;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return found != 0 ? entry_if_covers(found, pc) : std::nullopt;
}

UnwindRule CallFrameInfo::probe_rule(const Entry& entry, Address pc, std::uint64_t salt) {
  Probe probe = probe_of_rules(memory_, entry.address, pc, salt);
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, space_, &probe) < 0) return {};
  const int stepped = step_by_table(cursor, pc);
  if (stepped < 0) return {};
  if (stepped == 0) return {UnwindRule::Kind::Outermost};
  const auto recipe = [&](unsigned number) {
    unw_word_t value = 0;
    const bool known = unw_get_reg(&cursor, static_cast<unw_regnum_t>(number), &value) == 0;
    return known ? probe.recipe_of(value) : Recipe{};
  };
  UnwindRule rule{UnwindRule::Kind::Call, recipe(UNW_REG_SP), recipe(UNW_REG_IP),
                  recipe(kArchitecture.frame_pointer), recipe(kArchitecture.second_base)};
  if (rule.sp.base == Recipe::kUnknown || rule.pc.base == Recipe::kUnknown) return {};
  // The call has overwritten the caller's link register.
  if (rule.second_base == rule.pc) rule.second_base = {};
  // Only a signal frame has both the stack pointer and the pc saved in memory. After an ordinary
  // call, the caller's stack pointer is an offset from a register.
  if (rule.sp.loads == 1 && rule.pc.loads == 1) rule.kind = UnwindRule::Kind::Signal;
  return rule;
}

UnwindRule CallFrameInfo::rule(const Entry& entry, Address pc) {
  // A Recipe can express only sums and loads. Any other DWARF expression gives a different Recipe
  // when the symbols' values are shifted by a salt, and is rejected.
  constexpr std::uint64_t kSalt = 0x1238;
  const UnwindRule found = probe_rule(entry, pc, 0);
  return found == probe_rule(entry, pc, kSalt) ? found : UnwindRule{};
}

std::vector<Address> CallFrameInfo::row_starts(const Entry& entry) {
  std::vector<Address> starts;
  Probe probe = probe_of_rules(memory_, entry.address, entry.code.start, 0);
  unw_cursor_t cursor;
  const auto add = [](void* all, void*, std::size_t, unw_word_t start, unw_word_t) {
    static_cast<std::vector<Address>*>(all)->push_back(start);
    return 0;
  };
  if (unw_init_remote(&cursor, space_, &probe) < 0 ||
      unw_reg_states_iterate(&cursor, add, &starts) < 0 || !std::ranges::is_sorted(starts)) {
    starts.clear();
  }
  return starts;
}

// No function begins with a register already saved, so an entry that does is a cold part. Compilers
// write a cold part's entry right after the entry of its function, and linkers keep that order.
Address CallFrameInfo::function_of(const Module& module, const Entry& entry) {
  const UnwindRule first = probe_rule(entry, entry.code.start, 0);
  const std::uint32_t count = module.unwind_index != 0 ? row_count(memory_, module) : 0;
  if (first.kind != UnwindRule::Kind::Call || count > kMaxRowsForColdParts ||
      first.frame_pointer.loads + first.second_base.loads == 0) {
    return entry.code.start;
  }
  const Address index = module.unwind_index;
  Address preceding = 0;
  Address function = entry.code.start;
  for (const IndexRow& row : memory_.array<IndexRow>(index + sizeof(IndexHeader), count)) {
    if (const Address address = index + row.entry; address < entry.address && address > preceding) {
      preceding = address;
      function = index + row.code;
    }
  }
  return function;
}

}  // namespace pysample::native
