#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "pysample/cpython/stack_reader.hpp"

namespace pysample::capture {

// A glimpse is taken at a random moment, and the reading that completes it a little later. Where
// calls are short, the thread is at another place by then, and a *swap* records that place instead.
// Swaps are fair if they leave each place about as often as they arrive there. But the later moment
// is not random: a program can be in step with the kernel's tick, or never be met in a system call.
// So this ledger allows a swap only while no place has lost more samples than chance explains.
class SwapLedger {
 public:
  // Enters the swap if it is allowed.
  bool try_swap(const cpython::PythonStack& from, const cpython::PythonStack& to);
  // Call this when functions are retired, since their addresses are then reused.
  void clear() { accounts_.clear(); }

 private:
  using Place = std::uint64_t;
  struct Account {
    std::int64_t lost = 0;  // Less what was gained.
    std::int64_t swaps = 0, refusals = 0;

    [[nodiscard]] bool can_lose_one() const;
  };

  std::unordered_map<Place, Account> accounts_;
  std::vector<Place> left_, reached_;
};

}  // namespace pysample::capture
