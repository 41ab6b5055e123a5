#pragma once

#include <algorithm>
#include <vector>

#include "pysample/cpython/stack_reader.hpp"
#include "pysample/sampler/sampler.hpp"

namespace pysample::sampler {

// The Python instructions at which a thread was seen blocked in a call that a stop would cut short.
// Between its waits such a call runs, and nothing else tells that from running Python code.
class LongTransfers {
 public:
  void note(const cpython::PythonStack& stack, Clock::time_point now) {
    if (stack.frames.empty()) return;
    if (!are_recent(now) || sites_.size() == kMaxSites) sites_.clear();
    if (!includes(stack)) sites_.push_back(site_of(stack));
    last_seen_ = now;
  }

  [[nodiscard]] bool are_recent(Clock::time_point now) const {
    return !sites_.empty() && now - last_seen_ < std::chrono::minutes(10);
  }

  [[nodiscard]] bool includes(const cpython::PythonStack& stack) const {
    return !stack.frames.empty() && std::ranges::count(sites_, site_of(stack)) > 0;
  }

 private:
  using Site = std::pair<const cpython::Function*, std::int64_t>;
  static constexpr std::size_t kMaxSites = 64;

  static Site site_of(const cpython::PythonStack& stack) {
    return {stack.frames.front().function, stack.instruction};
  }

  std::vector<Site> sites_;
  Clock::time_point last_seen_;
};

}  // namespace pysample::sampler
