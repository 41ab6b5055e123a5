#pragma once

#include <cstdint>
#include <optional>

namespace pysample::recorder {

// The bit of a thread's samples that flips when it has begun another MPI call.
class CallParity {
 public:
  // An identity of 0 says nothing of calls. Returns whether the call is that of the last sample.
  bool note(std::uint64_t identity, std::uint64_t tick) {
    const bool is_same_call = identity == identity_;
    if (is_same_call || identity == 0) return is_same_call;
    identity_ = identity;
    // Only the last sample for a tick is written, so a second flip there would undo the first.
    if (flipped_at_ != tick) value_ = !value_;
    flipped_at_ = tick;
    return false;
  }
  [[nodiscard]] bool value() const { return value_; }

 private:
  std::uint64_t identity_ = 0;
  std::optional<std::uint64_t> flipped_at_;
  bool value_ = false;
};

}  // namespace pysample::recorder
