// Where the memory layer publishes its counts. pysample owns one file in memory, in which each
// process takes a slot for its table. So the counts outlast the process, however early it ends. A
// process maps its table at a fixed address, so that the sampler learns its slot with one read.
#pragma once

#include <array>
#include <cstdint>

namespace pysample::collector {

inline constexpr const char* kMemoryLayerName = "libpysample_memory.so";
// It has the file's path in /proc, a space, and what that path must be a link to.
inline constexpr const char* kTablesVariable = "PYSAMPLE_MEMORY_TABLES";
inline constexpr std::uint64_t kAllocationTableAddress = 0x3F60000000;
// Change the magic number whenever the layout changes.
inline constexpr std::uint64_t kAllocationTableMagic = 0x324D454D73797031;

inline constexpr std::uint32_t kMaxAllocationStacks = 1 << 18;
inline constexpr std::uint32_t kMaxAllocationFunctions = 1 << 15;
inline constexpr std::uint32_t kAllocationTextBytes = 8 << 20;
inline constexpr std::uint32_t kMaxSlots = 4096;
inline constexpr std::uint32_t kNoSlot = UINT32_MAX;
// A sampled block stands for a fractional number of blocks, so blocks are counted in parts.
inline constexpr std::uint64_t kPartsOfBlock = 256;

// The first stacks have no frame of their own. Every other stack descends from one of them.
enum AllocationRoot : std::uint32_t {
  kWholeStack,
  kTooDeep,
  kTooManyStacks,
  kUnreadableStack,
  kAllocationRoots,
};

// Bytes in the table's `text`, as they were in a str or a bytes object.
struct AllocationText {
  std::uint32_t start, size, character_size;
};

// A copy of what names a code object, which may be freed long before the sampler looks.
struct AllocationFunction {
  AllocationText name, file, line_table;
  std::uint32_t first_line;
};

struct AllocationStack {
  // These three never change once `stack_count` includes the stack.
  std::uint32_t parent;
  std::uint32_t function;
  std::int32_t instruction;  // In bytes. Negative before the function's first instruction.

  std::uint64_t live_bytes, allocated_bytes;
  std::uint64_t live_block_parts, allocated_block_parts;
  // What the stack held at the peak with this number. A stack that has an older number has not
  // changed since the latest peak, so it held its `live_bytes` then.
  std::uint64_t peak_number, peak_bytes;
};

// Address space that has only been reserved. An allocator that is built into a library does so, and
// then hands out blocks that the layer cannot see.
struct Reservation {
  std::uint64_t start, end;
  std::uint64_t caller;  // A return address in that library.
};
struct Reservations {
  std::uint32_t count;
  std::array<Reservation, 256> all;
};

struct AllocationTableHeader {
  std::uint64_t magic;
  std::uint32_t slot;  // With kNoSlot, the process has only this header, and counts nothing.
  std::int32_t pid;    // A forked child has its parent's table until it makes its own.
  std::int32_t parent_pid;
  std::uint32_t line_format;  // A cpython::LineFormat.
  std::uint32_t stack_count;
  std::uint32_t is_incomplete;  // Some block could not be followed, and was left out.
  std::uint32_t has_ended;      // Python is shutting down, and the counts no longer change.
  std::uint64_t peak_number;    // It grows whenever the process holds more than ever before.
};

struct AllocationTable {
  AllocationTableHeader header;
  Reservations reservations;
  std::array<AllocationStack, kMaxAllocationStacks> stacks;
  std::array<AllocationFunction, kMaxAllocationFunctions> functions;
  std::array<char, kAllocationTextBytes> text;
};

// The start of the file.
struct SlotDirectory {
  std::uint32_t slot_count;
  // A process takes a slot by changing a 0 to its pid, and pysample changes it back.
  std::array<std::int32_t, kMaxSlots> owners;
};

constexpr std::size_t start_of_slot(std::uint32_t slot) {
  constexpr std::size_t kLargestPage = 1 << 16;
  static_assert(sizeof(SlotDirectory) <= kLargestPage);
  return (1 + slot * (sizeof(AllocationTable) / kLargestPage + 1)) * kLargestPage;
}

}  // namespace pysample::collector
