#include "heap_profile.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "../any_child.h"
#include "own_table.hpp"

namespace pysample::collector {
namespace {

using Phase = HeapProfile::Phase;

// Samples are thinned out in three cases, each of which sets a least weight. Thinning adds no bias,
// since the choice depends only on earlier samples.
// 1. A place whose samples are all freed at once costs time, and adds nothing to what is held.
constexpr std::uint32_t kSoonFreedBeforeThinning = 1024;
constexpr std::uint64_t kWeightOfTemporaries = 16 * kSampleBytes;
// 2. A stack takes longer to read the deeper it is.
constexpr std::uint32_t kUsualStackCost = 32;
// 3. The set of blocks must not fill up. With this many samples for each factor of e by which the
//    heap grows, it lasts beyond a petabyte.
constexpr std::uint64_t kSamplesOfLargeHeap = 1 << 15;

// From Linux 4.14. Older headers lack the name.
constexpr int kWipeOnFork = 18;

// Holds the profile's lock, unless a signal handler has interrupted this thread within the layer.
class Access {
 public:
  Access() {
    if (!is_locked_) return;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    ::pthread_mutex_lock(&heap.mutex);
    // The counts stay as they were before Python freed all its modules, so that a leak still shows.
    if (heap.phase != Phase::Counting || !is_finalizing()) return;
    heap.phase = Phase::Ended;
    table().header.has_ended = 1;
  }
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access() {
    if (is_locked_) ::pthread_mutex_unlock(&heap.mutex);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    --this_thread.busy;
    errno = error_;
  }

  [[nodiscard]] bool can_remove() const { return is_locked_ && heap.phase == Phase::Counting; }
  [[nodiscard]] bool can_add() const {
    if (is_locked_ && heap.phase == Phase::WithoutTable)
      heap.phase = create_table() ? Phase::Counting : Phase::Ended;
    return can_remove();
  }

 private:
  const int error_ = errno;
  const bool is_locked_ = this_thread.busy++ == 0;
};

AllocationStack& counts_to_change(std::uint32_t index) {
  AllocationStack& stack = table().stacks[index];
  if (stack.peak_number != table().header.peak_number) {
    stack.peak_bytes = stack.live_bytes;
    __atomic_store_n(&stack.peak_number, table().header.peak_number, __ATOMIC_RELEASE);
  }
  return stack;
}

void count_holding(const Share& share) {
  AllocationStack& stack = counts_to_change(share.stack);
  stack.live_bytes += share.bytes;
  stack.live_block_parts += share.block_parts;
  heap.live_bytes += share.bytes;
  if (heap.live_bytes <= heap.peak_bytes) return;
  __atomic_store_n(&heap.peak_bytes, heap.live_bytes, __ATOMIC_RELAXED);
  ++table().header.peak_number;
}

void count_allocation(const Share& share) {
  table().stacks[share.stack].allocated_bytes += share.bytes;
  table().stacks[share.stack].allocated_block_parts += share.block_parts;
  count_holding(share);
}

void count_release(const Share& share) {
  AllocationStack& stack = counts_to_change(share.stack);
  stack.live_bytes -= share.bytes;
  stack.live_block_parts -= share.block_parts;
  heap.live_bytes -= share.bytes;
}

std::uint32_t own_stack(const Request& request) {
  read_own_stack(request, heap.stack);
  this_thread.stack_cost = heap.stack.cost;
  return heap.stacks.intern(heap.stack, table());
}

// This runs without the lock. A stale number only changes how much is thinned out.
std::uint64_t least_weight(const PlaceHistory& place) {
  const bool makes_temporaries =
      __atomic_load_n(&place.soon_freed_in_a_row, __ATOMIC_RELAXED) == kSoonFreedBeforeThinning;
  const std::uint64_t depth_factor = std::max(1U, this_thread.stack_cost / kUsualStackCost);
  return std::max({makes_temporaries ? kWeightOfTemporaries : 0,
                   depth_factor > 1 ? depth_factor * kSampleBytes : 0,
                   __atomic_load_n(&heap.peak_bytes, __ATOMIC_RELAXED) / kSamplesOfLargeHeap});
}

// Call this before the new block is in the set, since it may have the address of an earlier one.
void add_to_history(PlaceHistory& place, std::uintptr_t address) {
  std::uintptr_t& oldest = place.addresses[place.samples++ % place.addresses.size()];
  const bool is_held = oldest != 0 && heap.blocks.may_hold(oldest);
  // A loop reuses a few addresses, so a later sample may be what is held there.
  const bool is_reused = std::ranges::count(place.addresses, oldest) > 1;
  const std::uint32_t in_a_row = std::min(place.soon_freed_in_a_row + 1, kSoonFreedBeforeThinning);
  __atomic_store_n(&place.soon_freed_in_a_row, is_held && !is_reused ? 0 : in_a_row,
                   __ATOMIC_RELAXED);
  oldest = address;
}

std::size_t whole_pages(std::size_t size) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  return (size + page - 1) / page * page;
}

}  // namespace

void prepare_for_forks() {
  ::madvise(&heap, sizeof heap, MADV_NOHUGEPAGE);
  // This also covers a fork that runs no handlers. The handlers cover older kernels.
  ::madvise(&heap, sizeof heap, kWipeOnFork);
  if (__register_atfork == nullptr) return;
  __register_atfork([] { ++this_thread.busy; }, [] { --this_thread.busy; },
                    [] {
                      ::madvise(&heap, sizeof heap, MADV_DONTNEED);
                      --this_thread.busy;
                    },
                    nullptr);
}

Choice choose(const Request& request, std::uint64_t weight) {
  PlaceHistory& place = heap.places[identify_place(request) % heap.places.size()];
  return {thin_out(weight, least_weight(place), this_thread.random), &place};
}

void add_block(const void* block, const Request& request, Choice choice) {
  const auto [weight, place] = choice;
  if (weight == 0) return;
  const Access access;
  if (!access.can_add()) return;
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  // The address is still in the set if its last block was freed in a way that the layer misses.
  if (const auto stale = heap.blocks.remove(address)) count_release(*stale);
  add_to_history(*place, address);
  const std::uint64_t parts =
      std::min<std::uint64_t>(weight * kPartsOfBlock / request.size, UINT32_MAX);
  const Share share{weight, static_cast<std::uint32_t>(parts), own_stack(request)};
  if (heap.blocks.insert(address, share)) {
    count_allocation(share);
  } else {
    table().header.is_incomplete = 1;
  }
}

std::optional<Share> remove_sampled_block(const void* block) {
  const Access access;
  if (!access.can_remove()) return std::nullopt;
  const auto share = heap.blocks.remove(reinterpret_cast<std::uintptr_t>(block));
  if (share) count_release(*share);
  return share;
}

void restore_block(const void* block, const Share& share) {
  const Access access;
  if (access.can_remove() && heap.blocks.insert(reinterpret_cast<std::uintptr_t>(block), share))
    count_holding(share);
}

void add_mapping(const void* start, const Request& request) {
  const Access access;
  if (!access.can_add()) return;
  const Share share{whole_pages(request.size), kPartsOfBlock, own_stack(request)};
  if (heap.mappings.insert(reinterpret_cast<std::uintptr_t>(start), share)) {
    count_allocation(share);
  } else {
    table().header.is_incomplete = 1;
  }
}

void add_reservation(const void* start, const Request& request) {
  const Access access;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (access.can_add())
    note_reservation(
        {address, address + request.size, reinterpret_cast<std::uintptr_t>(request.caller)});
}

bool remove_mappings(const void* start, std::size_t size) {
  const Access access;
  if (!access.can_remove()) return false;
  bool was_counted = false;
  const auto release = [&](const Share& share) {
    count_release(share);
    was_counted = true;
  };
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (!heap.mappings.remove(address, address + whole_pages(size), release))
    table().header.is_incomplete = 1;
  return was_counted;
}

}  // namespace pysample::collector
