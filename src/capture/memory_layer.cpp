#include "pysample/capture/memory_layer.hpp"

#include "layer_table.hpp"
#include "pysample/cpython/objects.hpp"

namespace pysample::capture {

std::uint32_t MemoryLayer::stack_count() const {
  return std::min(load(table().header.stack_count), collector::kMaxAllocationStacks);
}

bool MemoryLayer::is_complete() const { return load(table().header.is_incomplete) == 0; }

bool MemoryLayer::has_ended() const { return load(table().header.has_ended) != 0; }
pid_t MemoryLayer::parent_pid() const { return load(table().header.parent_pid); }

std::vector<collector::Reservation> MemoryLayer::reservations() const {
  const auto& [count, all] = table().reservations;
  return {all.begin(), all.begin() + std::min<std::size_t>(load(count), all.size())};
}

profile::Allocated MemoryLayer::counts(std::uint32_t index) const {
  const collector::AllocationStack& stack = table().stacks[index];
  const auto blocks = [](const std::uint64_t& parts) {
    return (load(parts) + collector::kPartsOfBlock / 2) / collector::kPartsOfBlock;
  };
  // The layer saves the bytes of the peak before it changes the live bytes, so these are read
  // first.
  const std::uint64_t live = load(stack.live_bytes);
  const bool has_changed_since_peak = load(stack.peak_number) == load(table().header.peak_number);
  return {has_changed_since_peak ? load(stack.peak_bytes) : live, live, load(stack.allocated_bytes),
          blocks(stack.live_block_parts), blocks(stack.allocated_block_parts)};
}

MemoryLayer::Stack MemoryLayer::stack(std::uint32_t index) const {
  const collector::AllocationStack& stack = table().stacks[index];
  const std::uint32_t parent = load(stack.parent);
  return {parent < index ? parent : collector::kUnreadableStack, load(stack.function),
          load(stack.instruction)};
}

std::string MemoryLayer::copy_of(const collector::AllocationText& text) const {
  const std::string_view all(table().text.data(), table().text.size());
  return std::string(
      all.substr(std::min<std::size_t>(load(text.start), all.size()), load(text.size)));
}

std::optional<MemoryLayer::Function> MemoryLayer::function(std::uint32_t index) const {
  const auto format = static_cast<cpython::LineFormat>(load(table().header.line_format));
  if (index >= collector::kMaxAllocationFunctions) return std::nullopt;
  const collector::AllocationFunction& function = table().functions[index];
  auto name = cpython::decode_str(copy_of(function.name), load(function.name.character_size));
  auto file = cpython::decode_str(copy_of(function.file), load(function.file.character_size));
  if (!name || !file) return std::nullopt;
  const std::uint32_t first_line = load(function.first_line);
  return Function{{std::move(*name), std::move(*file), first_line},
                  {format, copy_of(function.line_table), first_line}};
}

}  // namespace pysample::capture
