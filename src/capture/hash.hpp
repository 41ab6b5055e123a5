#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "pysample/cpython/stack_reader.hpp"

namespace pysample::capture {

// A 64-bit hash that takes two words at a time, by folding their wide product.
class Hash {
 public:
  Hash& mix(std::uint64_t first, std::uint64_t second) {
    const auto product = static_cast<__uint128_t>(value_ ^ first) * (second ^ 0xD6E8FEB86659FD93);
    value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
    return *this;
  }
  template <typename T>
  Hash& mix(const T* object, std::uint64_t number) {
    return mix(reinterpret_cast<std::uintptr_t>(object), number);
  }
  Hash& mix(std::span<const cpython::PythonFrame> frames) {
    for (const auto& [function, line, anchor] : frames)
      mix(reinterpret_cast<std::uintptr_t>(function) ^ std::rotl(std::uint64_t{line}, 44), anchor);
    return *this;
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0x9E3779B97F4A7C15;
};

// Of the instruction that the innermost frame is at. 0 without frames.
inline std::uint64_t hash_of_instruction(const cpython::PythonStack& stack) {
  if (stack.frames.empty()) return 0;
  return Hash().mix(stack.frames.front().function, 0).mix(stack.instruction, 0).value();
}

}  // namespace pysample::capture
