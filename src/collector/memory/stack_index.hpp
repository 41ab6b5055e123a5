#pragma once

#include "interpreter.hpp"
#include "pysample/collector/allocation_table.hpp"

namespace pysample::collector {

// Gives each 64-bit key a number, from 1 on. An object of all zeros is empty.
template <std::uint32_t Capacity>
class KeyNumbers {
 public:
  // 0 if the key has no number.
  [[nodiscard]] std::uint32_t find(std::uint64_t key) const {
    std::uint32_t number = chains_[key % chains_.size()];
    while (number != 0 && entries_[number].key != key) number = entries_[number].next;
    return number;
  }
  // The count must be below the capacity.
  std::uint32_t add(std::uint64_t key) {
    std::uint32_t& first = chains_[key % chains_.size()];
    entries_[++count_] = {key, first};
    return first = count_;
  }
  [[nodiscard]] std::uint32_t count() const { return count_; }

 private:
  struct Entry {
    std::uint64_t key;
    std::uint32_t next;
  };

  std::uint32_t count_;
  std::array<std::uint32_t, Capacity / 4> chains_;
  std::array<Entry, Capacity + 1> entries_;
};

// Finds stacks in the table, and adds those that are new. An object of all zeros suits a new table.
class StackIndex {
 public:
  std::uint32_t intern(const Stack& stack, AllocationTable& table);

 private:
  static constexpr std::uint32_t kStackCapacity = kMaxAllocationStacks - kAllocationRoots;

  // 0 if the table has no room, with at most `limit` stacks.
  std::uint32_t intern_beneath(AllocationRoot root, const Frame* frames, std::size_t depth,
                               std::uint32_t limit, AllocationTable& table);
  std::uint32_t function_number(const Frame& frame, AllocationTable& table);
  AllocationText copy(const Content& content, AllocationTable& table);

  std::uint32_t text_bytes_;
  KeyNumbers<kMaxAllocationFunctions> functions_;
  KeyNumbers<kStackCapacity> stacks_;
};

}  // namespace pysample::collector
