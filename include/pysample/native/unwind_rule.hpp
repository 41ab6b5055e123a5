#pragma once

#include <cstdint>

namespace pysample::native {

// How to compute one of the caller's registers from the callee's register `base`:
//   loads == 0:  base + offset
//   loads == 1:  *(base + offset) + offset_after_load
//   loads == 2:  *(*(base + offset) + offset_after_load)
struct Recipe {
  static constexpr std::uint8_t kUnknown = 0xFF;

  std::uint8_t base = kUnknown;
  std::uint8_t loads = 0;
  std::int32_t offset = 0;
  std::int32_t offset_after_load = 0;

  bool operator==(const Recipe&) const = default;
};

// How to get from a frame to its caller, at one instruction.
struct UnwindRule {
  enum class Kind : std::uint8_t {
    Missing,
    Call,
    Signal,     // The "caller" was interrupted, and its address is not a return address.
    Outermost,  // The thread begins here.
  };
  Kind kind = Kind::Missing;
  Recipe sp, pc, frame_pointer, second_base;

  bool operator==(const UnwindRule&) const = default;
};

}  // namespace pysample::native
