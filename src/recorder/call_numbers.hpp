#pragma once

#include <cstdint>
#include <unordered_map>

#include "pysample/cpython/stack_reader.hpp"

namespace pysample::recorder {

// Fills in `Operation::call` for one thread. A remainder of the call's identity would not do: many
// loops take turns between two identities, and those could share a remainder for the whole run.
class CallNumbers {
 public:
  cpython::SeenOperation numbered(cpython::SeenOperation seen) {
    if (seen.call_identity == 0) return seen;
    Call& latest = by_line_[seen.operation.line];
    if (seen.call_identity != latest.identity)
      latest = {seen.call_identity, latest.number % profile::Operation::kCallValues + 1};
    seen.operation.call = latest.number;
    seen.call_identity = 0;
    return seen;
  }

 private:
  struct Call {
    std::uint64_t identity = 0;
    std::uint32_t number = 0;
  };

  // A long call can run other lines of the program's meanwhile.
  std::unordered_map<std::uint32_t, Call> by_line_;
};

}  // namespace pysample::recorder
