// Where the memory layer publishes its counts for the sampler. The table is a System V segment, so
// that the sampler can read the last counts after the program has been killed. Its address is
// fixed, so that the sampler finds it with one read.
#pragma once

#include <array>
#include <cstdint>

namespace pysample::collector {

inline constexpr const char* kMemoryLayerName = "libpysample_memory.so";
inline constexpr std::uint64_t kAllocationTableAddress = 0x3F60000000;
// Change the magic number whenever the layout changes.
inline constexpr std::uint64_t kAllocationTableMagic = 0x314D454D73797031;

inline constexpr std::uint32_t kMaxAllocationStacks = 1 << 18;
inline constexpr std::uint32_t kMaxAllocationFunctions = 1 << 15;
inline constexpr std::uint32_t kAllocationTextBytes = 8 << 20;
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

struct AllocationTableHeader {
  std::uint64_t magic;
  std::int32_t segment;  // The id of the System V segment.
  std::int32_t pid;      // A forked child has its parent's table until it makes its own.
  std::uint32_t stack_count;
  std::uint32_t is_incomplete;  // Some block could not be followed, and was left out.
  std::uint64_t peak_number;    // It grows whenever the process holds more than ever before.
};

struct AllocationTable {
  AllocationTableHeader header;
  std::array<AllocationStack, kMaxAllocationStacks> stacks;
  std::array<AllocationFunction, kMaxAllocationFunctions> functions;
  std::array<char, kAllocationTextBytes> text;
};

}  // namespace pysample::collector
