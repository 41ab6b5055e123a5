#pragma once

#include <map>

#include "pysample/profile/allocations.hpp"

namespace pysample::analysis {

// Estimates what the lines of one process hold in the allocator that a library has of its own, as
// Arrow and polars do. The memory layer cannot see those blocks, but their resident total is known.
// Its growth goes to the lines that have called the library meanwhile.
class HiddenBlocks {
 public:
  using Changes = std::vector<std::pair<profile::StackId, profile::Allocated>>;

  explicit HiddenBlocks(std::string library) : library_(std::move(library)) {}

  void add_sample(const profile::Stacks& stacks, profile::StackId stack, std::uint32_t count);
  void add_reading(std::uint64_t resident_bytes);
  // Call this after each reading. `counted_bytes` are those that the layer counts as held.
  Changes take_changes(std::uint64_t counted_bytes);

 private:
  struct Holder {
    profile::Allocated reported, now;
    std::uint64_t last_growth = 0;  // The number of a reading.
  };

  void charge();
  void release(std::uint64_t bytes);

  std::string library_;
  // The Python stack that has called the library, or the empty stack, for each sampled stack.
  std::map<profile::StackId, profile::StackId> callers_;
  std::map<profile::StackId, std::uint32_t> calls_;  // The samples since the last reading.
  std::map<profile::StackId, Holder> holders_;
  std::uint64_t resident_ = 0, held_ = 0, highest_ = 0, readings_ = 0;
  std::uint64_t uncharged_ = 0;  // Short calls can add much before a sample meets one.
};

}  // namespace pysample::analysis
