// What `record --memory` adds to a recording.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::profile {

// Estimates, from a sample of the blocks.
struct Allocated {
  std::uint64_t peak_bytes = 0;  // Held when the process held the most so far.
  std::uint64_t live_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t allocated_blocks = 0;

  // In the order of the file format.
  static constexpr std::array kFigures{&Allocated::peak_bytes, &Allocated::live_bytes,
                                       &Allocated::allocated_bytes, &Allocated::live_blocks,
                                       &Allocated::allocated_blocks};

  // These wrap around, so a difference can be added to a sum even where a figure has fallen.
  Allocated& operator+=(const Allocated& other) {
    for (const auto figure : kFigures) this->*figure += other.*figure;
    return *this;
  }
  Allocated operator-(const Allocated& other) const {
    Allocated difference = *this;
    for (const auto figure : kFigures) difference.*figure -= other.*figure;
    return difference;
  }
  bool operator==(const Allocated&) const = default;
};
using AllocatedFigure = std::uint64_t Allocated::*;

// How the figures of one process's stacks have changed since its last reading. A stack may be
// listed more than once.
struct AllocationReading {
  ProcessId process = 0;
  bool is_complete =
      true;  // False once the memory layer has had to leave out a block or a process.
  std::vector<std::pair<StackId, Allocated>> changes;
  // The resident bytes in the allocators that libraries have of their own, by the library's base
  // name. Only some readings have these.
  std::map<std::string, std::uint64_t> own_allocators;
};

}  // namespace pysample::profile
