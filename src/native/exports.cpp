#include "pysample/native/exports.hpp"

#include <algorithm>
#include <map>

namespace pysample::native {
namespace {

// These bound what is read of one module, whose memory may hold garbage.
constexpr std::size_t kMaxDynamicEntries = 256;
constexpr std::size_t kMaxSymbols = 200'000;
constexpr std::size_t kMaxExportNameBytes = std::size_t{16} << 20;

struct HashHeader {
  std::uint32_t bucket_count, first_hashed, bloom_words, bloom_shift;
};

class DynamicSection {
 public:
  DynamicSection(os::Memory& memory, const Module& module) : module_(module) {
    for (const Elf64_Dyn& entry : memory.array<Elf64_Dyn>(module.dynamic, kMaxDynamicEntries)) {
      if (entry.d_tag == DT_NULL) break;
      values_[entry.d_tag] = entry.d_un.d_val;
    }
  }

  [[nodiscard]] Address value(Elf64_Sxword tag) const {
    return values_.contains(tag) ? values_.at(tag) : 0;
  }
  // glibc adds the load bias to these addresses in place, except in the vdso. musl never does.
  [[nodiscard]] Address address(Elf64_Sxword tag) const {
    return value(tag) + (module_.segment_at(value(tag)) != nullptr ? 0 : module_.bias);
  }

 private:
  const Module& module_;
  std::map<Elf64_Sxword, Address> values_;
};

// No header states the number of dynamic symbols, so it is taken from the end of the last hash
// chain.
std::size_t count_by_gnu_hash(os::Memory& memory, Address table) {
  const auto header = memory.read<HashHeader>(table);
  if (!header || header->bucket_count == 0 || header->bucket_count > kMaxSymbols) return 0;
  const Address buckets = table + sizeof(HashHeader) + header->bloom_words * sizeof(Address);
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
  const DynamicSection dynamic(memory, module);
  const std::size_t count =
      dynamic.value(DT_GNU_HASH) != 0
          ? count_by_gnu_hash(memory, dynamic.address(DT_GNU_HASH))
          : memory.read<std::uint32_t>(dynamic.address(DT_HASH) + sizeof(std::uint32_t))
                .value_or(0);
  symbols_ = memory.array<Elf64_Sym>(dynamic.address(DT_SYMTAB), std::min(count, kMaxSymbols));
  std::erase_if(symbols_, [](const Elf64_Sym& symbol) { return symbol.st_shndx == SHN_UNDEF; });
  names_ = memory.bytes(dynamic.address(DT_STRTAB),
                        std::min<std::size_t>(dynamic.value(DT_STRSZ), kMaxExportNameBytes));
}

bool may_export(os::Memory& memory, const Module& module, std::string_view name) {
  const DynamicSection dynamic(memory, module);
  if (dynamic.value(DT_GNU_HASH) == 0) return dynamic.value(DT_HASH) != 0;
  const Address table = dynamic.address(DT_GNU_HASH);
  const auto header = memory.read<HashHeader>(table);
  if (!header || header->bloom_words == 0) return false;
  // The format of DT_GNU_HASH fixes the hash function, and the two filter bits that a name sets.
  constexpr std::uint32_t kHashSeed = 5381, kHashMultiplier = 33;
  std::uint32_t hash = kHashSeed;
  for (const unsigned char letter : name) hash = hash * kHashMultiplier + letter;
  const Address bloom =
      memory.pointer(table + sizeof *header + hash / 64 % header->bloom_words * sizeof(Address));
  return (bloom >> hash % 64 & bloom >> (hash >> header->bloom_shift % 32) % 64 & 1U) != 0;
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
