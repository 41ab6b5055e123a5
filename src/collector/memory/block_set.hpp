#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace pysample::collector {

// What a sampled block or mapping adds to the counts of its stack.
struct Share {
  std::uint64_t bytes;
  std::uint32_t block_parts;
  std::uint32_t stack;
};

// The sampled blocks that have not been freed, by address. An object of all zeros is an empty set,
// and only the pages in use take memory.
class BlockSet {
 public:
  static constexpr std::uint32_t kCapacity = 1 << 19;

  // Every call of free asks this, without a lock. It is rarely true for a block that is not held.
  [[nodiscard]] bool may_hold(std::uintptr_t address) const {
    const std::uint32_t bit = bit_of(address);
    return (__atomic_load_n(&filter_[bit / 64], __ATOMIC_RELAXED) >> bit % 64 & 1) != 0;
  }

  // False if the set is full. The set must not hold the address already.
  bool insert(std::uintptr_t address, const Share& share) {
    if (unused_ == 0 && used_ == kCapacity) return false;
    const std::uint32_t index = unused_ != 0 ? unused_ : ++used_;
    unused_ = entries_[index].next;
    std::uint32_t& first = chain_of(address);
    entries_[index] = {address, share, first};
    first = index;
    set_bit(address, true);
    return true;
  }

  std::optional<Share> remove(std::uintptr_t address) {
    std::optional<Share> removed;
    bool is_bit_needed = false;
    for (std::uint32_t* link = &chain_of(address); *link != 0;) {
      const std::uint32_t index = *link;
      Entry& entry = entries_[index];
      if (entry.address == address) {
        removed = entry.share;
        *link = entry.next;
        entry.next = unused_;
        unused_ = index;
      } else {
        is_bit_needed = is_bit_needed || bit_of(entry.address) == bit_of(address);
        link = &entry.next;
      }
    }
    set_bit(address, is_bit_needed);
    return removed;
  }

 private:
  static constexpr std::uint32_t kFilterBits = 1 << 24;
  static constexpr std::uint32_t kChains = 1 << 16;

  struct Entry {
    std::uintptr_t address;
    Share share;
    std::uint32_t next;  // In its chain, or among the unused entries. 0 ends both.
  };

  // Neighbouring blocks have neighbouring bits, so that the filter takes little of the CPU's cache.
  static std::uint32_t bit_of(std::uintptr_t address) { return address / 16 % kFilterBits; }
  // Addresses that share a bit share a chain, so that `remove` can tell when to clear the bit. A
  // chain covers 4 KiB of addresses, which hold a quarter of a sample on average.
  std::uint32_t& chain_of(std::uintptr_t address) {
    return chains_[bit_of(address) / (kFilterBits / kChains)];
  }
  void set_bit(std::uintptr_t address, bool value) {
    std::uint64_t& word = filter_[bit_of(address) / 64];
    const std::uint64_t mask = std::uint64_t{1} << bit_of(address) % 64;
    __atomic_store_n(&word, value ? word | mask : word & ~mask, __ATOMIC_RELAXED);
  }

  std::array<std::uint64_t, kFilterBits / 64> filter_;
  std::array<std::uint32_t, kChains> chains_;
  std::uint32_t used_, unused_;
  std::array<Entry, kCapacity + 1> entries_;
};

}  // namespace pysample::collector
