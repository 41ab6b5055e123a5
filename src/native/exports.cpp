#include "pysample/native/exports.hpp"

#include <algorithm>
#include <map>

namespace pysample::native {
namespace {

constexpr std::size_t kMaxDynamicEntries = 256;
constexpr std::size_t kMaxSymbols = 200'000;
constexpr std::size_t kMaxNameBytes = std::size_t{16} << 20;

// The table's length is stated nowhere: it ends where the last hash chain ends.
std::size_t count_by_gnu_hash(os::Memory& memory, Address table) {
  struct Header {
    std::uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
  };
  const auto header = memory.read<Header>(table);
  if (!header || header->bucket_count == 0 || header->bucket_count > kMaxSymbols) return 0;
  const Address buckets = table + sizeof(Header) + header->bloom_words * sizeof(Address);
  const auto starts = memory.array<std::uint32_t>(buckets, header->bucket_count);
  std::size_t index = starts.empty() ? 0 : *std::max_element(starts.begin(), starts.end());
  if (index < header->first_hashed) return 0;
  const Address chains = buckets + starts.size() * sizeof(std::uint32_t);
  for (; index < kMaxSymbols; ++index) {
    const Address link = chains + (index - header->first_hashed) * sizeof(std::uint32_t);
    if ((memory.read<std::uint32_t>(link).value_or(1) & 1U) != 0) break;
  }
  return index + 1;
}

}  // namespace

Exports::Exports(os::Memory& memory, const Module& module) : bias_(module.bias) {
  if (module.dynamic == 0) return;
  std::map<Elf64_Sxword, Address> values;
  for (const Elf64_Dyn& entry : memory.array<Elf64_Dyn>(module.dynamic, kMaxDynamicEntries)) {
    if (entry.d_tag == DT_NULL) break;
    values[entry.d_tag] = entry.d_un.d_val;
  }
  // glibc relocates these in place, though not in the vdso; musl never does.
  const auto address_of = [&](Elf64_Sxword tag) {
    return module.segment_at(values[tag]) != nullptr ? values[tag] : values[tag] + module.bias;
  };
  const std::size_t count =
      values.contains(DT_GNU_HASH)
          ? count_by_gnu_hash(memory, address_of(DT_GNU_HASH))
          : memory.read<std::uint32_t>(address_of(DT_HASH) + sizeof(std::uint32_t)).value_or(0);
  symbols_ = memory.array<Elf64_Sym>(address_of(DT_SYMTAB), std::min(count, kMaxSymbols));
  std::erase_if(symbols_, [](const Elf64_Sym& symbol) { return symbol.st_shndx == SHN_UNDEF; });
  names_ =
      memory.bytes(address_of(DT_STRTAB), std::min<std::size_t>(values[DT_STRSZ], kMaxNameBytes));
}

std::string_view Exports::name_at(std::uint32_t offset) const {
  return offset < names_.size() ? names_.c_str() + offset : "";
}

std::optional<Address> Exports::find(std::string_view name) const {
  for (const Elf64_Sym& symbol : symbols_) {
    if (name_at(symbol.st_name) == name) return bias_ + symbol.st_value;
  }
  return std::nullopt;
}

}  // namespace pysample::native
