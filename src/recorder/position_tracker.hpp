#pragma once

#include <span>
#include <vector>

#include "pysample/profile/model.hpp"

namespace pysample::recorder {

// Turns one thread's readings of its loops and tasks into the changes that a recording keeps.
class PositionTracker {
 public:
  struct Reading {
    profile::FrameId frame = 0;
    std::uint64_t step = 0, run = 0;
    bool is_task = false;
  };

  // The result lacks the thread's id.
  std::vector<profile::Position> changes(std::span<const Reading> readings);

 private:
  struct Known {
    Reading latest;
    bool is_open = false;
    std::uint32_t runs = 0, readings = 0;

    // An inner loop that begins anew every few samples has runs that no sample sees, so its steps
    // cannot be counted. It would also take more room than the stacks.
    [[nodiscard]] bool is_too_short() const { return runs > 8 && readings < 3 * runs; }
  };

  std::vector<Known> known_;
};

}  // namespace pysample::recorder
