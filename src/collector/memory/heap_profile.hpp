// The counts of this process's sampled blocks, which the wrappers of the allocators keep up to
// date.
#pragma once

#include <pthread.h>

#include "byte_sampler.hpp"
#include "mapping_list.hpp"
#include "stack_index.hpp"

namespace pysample::collector {

struct Thread {
  ByteSampler c_library, python;
  Random random;
  // With `c_library`, this changes at every call of malloc or its kin.
  std::uint64_t unskipped_calls;
  // Above 0 while the thread is within the layer, or forks. A signal handler must then not enter.
  std::uint32_t busy;
  std::uint32_t stack_cost;  // Of its last stack.
  bool is_in_python_allocator;
};
inline constinit thread_local Thread this_thread{};

// The latest samples from one place that allocates, or from several with the same hash.
struct PlaceHistory {
  std::array<std::uintptr_t, 8> addresses;
  std::uint32_t samples;
  std::uint32_t soon_freed_in_a_row;
};

// An object of all zeros is an empty profile, which is what a forked child gets: the blocks that it
// inherits count for its parent alone. The alignment is that of the largest pages.
struct alignas(1 << 16) HeapProfile {
  BlockSet blocks;
  pthread_mutex_t mutex;
  enum class Phase : std::uint8_t { WithoutTable, Counting, Ended } phase;
  std::uint64_t live_bytes, peak_bytes;
  std::array<PlaceHistory, 512> places;
  MappingList mappings;
  StackIndex stacks;
  Stack stack;  // This is too large for the stack of a thread or a signal handler.
};
inline constinit HeapProfile heap{};

// Call this once, before any function below.
void prepare_for_forks();

// A sample that is about to be added.
struct Choice {
  std::uint64_t weight;  // The number of bytes that it stands for. 0 if it has been thinned out.
  PlaceHistory* place;
};
Choice choose(const Request& request, std::uint64_t weight);

// None of these changes errno.
void add_block(const void* block, const Request& request, Choice choice);
std::optional<Share> remove_sampled_block(const void* block);
void restore_block(const void* block, const Share& share);
void add_mapping(const void* start, const Request& request);
void add_reservation(const void* start, const Request& request);
// Whether any of the range was counted.
bool remove_mappings(const void* start, std::size_t size);

inline bool may_be_sampled(const void* block) {
  return heap.blocks.may_hold(reinterpret_cast<std::uintptr_t>(block));
}

// The block is removed before `resize` frees it, since another thread may get its address right
// afterwards. If `resize` fails, the block stays in use.
inline void* resize_block(const void* block, std::size_t size, auto resize) {
  const auto share = may_be_sampled(block) ? remove_sampled_block(block) : std::nullopt;
  void* resized = resize();
  if (share && resized == nullptr && size != 0) restore_block(block, *share);
  return resized;
}

}  // namespace pysample::collector
