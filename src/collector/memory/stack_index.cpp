#include "stack_index.hpp"

#include <algorithm>
#include <cstring>

#include "byte_sampler.hpp"

namespace pysample::collector {
namespace {

// The last part of the table is kept for the innermost frames of stacks that no longer fit whole.
constexpr std::uint32_t kMaxWholeStacks = kMaxAllocationStacks / 4 * 3;
constexpr std::size_t kInnermostKept = 8;

std::uint64_t key_beneath(std::uint64_t parent, const Frame& frame) {
  return mix(mix(parent, frame.function_key), static_cast<std::uint32_t>(frame.instruction));
}

std::uint32_t stack_with_number(std::uint32_t number) { return kAllocationRoots + number - 1; }

}  // namespace

std::uint32_t StackIndex::intern(const Stack& stack, AllocationTable& table) {
  if (stack.depth == 0) return stack.is_unreadable ? kUnreadableStack : kWholeStack;
  const Frame* frames = stack.frames.data();
  std::uint32_t found = intern_beneath(stack.is_too_deep ? kTooDeep : kWholeStack, frames,
                                       stack.depth, kMaxWholeStacks, table);
  if (found == 0) {
    found = intern_beneath(kTooManyStacks, frames, std::min(stack.depth, kInnermostKept),
                           kStackCapacity, table);
  }
  return found != 0 ? found : kTooManyStacks;
}

std::uint32_t StackIndex::intern_beneath(AllocationRoot root, const Frame* frames,
                                         std::size_t depth, std::uint32_t limit,
                                         AllocationTable& table) {
  std::uint64_t key = root;
  for (std::size_t index = depth; index-- > 0;) key = key_beneath(key, frames[index]);
  if (const std::uint32_t known = stacks_.find(key)) return stack_with_number(known);

  key = root;
  std::uint32_t parent = root;
  for (std::size_t index = depth; index-- > 0;) {
    key = key_beneath(key, frames[index]);
    std::uint32_t number = stacks_.find(key);
    if (number == 0) {
      const std::uint32_t function =
          stacks_.count() < limit ? function_number(frames[index], table) : 0;
      if (function == 0) return 0;
      number = stacks_.add(key);
      table.stacks[stack_with_number(number)] = {parent, function - 1, frames[index].instruction};
      __atomic_store_n(&table.header.stack_count, stack_with_number(number) + 1, __ATOMIC_RELEASE);
    }
    parent = stack_with_number(number);
  }
  return parent;
}

// The function's index in the table, plus 1. It is 0 if the table has no room.
std::uint32_t StackIndex::function_number(const Frame& frame, AllocationTable& table) {
  if (const std::uint32_t known = functions_.find(frame.function_key)) return known;
  const std::size_t bytes = frame.name.size + frame.file.size + frame.line_table.size;
  if (functions_.count() == kMaxAllocationFunctions || bytes > kAllocationTextBytes - text_bytes_)
    return 0;
  table.functions[functions_.count()] = {copy(frame.name, table), copy(frame.file, table),
                                         copy(frame.line_table, table), frame.first_line};
  return functions_.add(frame.function_key);
}

AllocationText StackIndex::copy(const Content& content, AllocationTable& table) {
  const AllocationText text{text_bytes_, static_cast<std::uint32_t>(content.size),
                            content.character_size};
  std::copy_n(content.bytes, content.size, table.text.begin() + text_bytes_);
  text_bytes_ += text.size;
  return text;
}

}  // namespace pysample::collector
