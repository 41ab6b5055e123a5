#pragma once

#include <algorithm>

#include "block_set.hpp"

namespace pysample::collector {

// The anonymous mappings that are counted. Unlike a block, a mapping can be given back in parts. An
// object of all zeros is an empty list.
class MappingList {
 public:
  static constexpr std::uint32_t kCapacity = 4096;

  // False if the list is full.
  bool insert(std::uintptr_t start, const Share& share) {
    if (count_ == kCapacity) return false;
    mappings_[count_++] = {start, share};
    return true;
  }

  // Calls `release` with each share that lies in the range. A remainder that the list has no room
  // for is released too, and the result is then false.
  bool remove(std::uintptr_t start, std::uintptr_t end, const auto& release) {
    bool has_room = true;
    for (std::uint32_t index = count_; index-- > 0;) {
      const std::uintptr_t old_start = mappings_[index].start;
      const Share share = mappings_[index].share;
      const std::uintptr_t old_end = old_start + share.bytes;
      if (old_end <= start || end <= old_start) continue;
      mappings_[index] = mappings_[--count_];
      Share released = share;
      const auto keep = [&](std::uintptr_t from, std::uintptr_t to) {
        if (from >= to) return;
        if (insert(from, {to - from, released.block_parts, share.stack})) {
          released = {released.bytes - (to - from), 0, share.stack};
        } else {
          has_room = false;
        }
      };
      keep(old_start, start);
      keep(end, old_end);
      release(released);
    }
    return has_room;
  }

 private:
  struct Mapping {
    std::uintptr_t start;
    Share share;
  };

  std::uint32_t count_;
  std::array<Mapping, kCapacity> mappings_;
};

}  // namespace pysample::collector
