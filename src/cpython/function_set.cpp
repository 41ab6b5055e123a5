#include "pysample/cpython/function_set.hpp"

#include <algorithm>
#include <utility>

namespace pysample::cpython {
namespace {

// A node of the set, and the allocator's headers for it and for its two strings.
constexpr std::size_t kOverheadBytes = 128;

std::size_t hash_of(const PythonFunction& function) {
  constexpr std::size_t kMultiplier = 1'000'003;  // Any large odd number keeps the parts apart.
  const std::hash<std::string> hash;
  return (hash(function.name) * kMultiplier + hash(function.file)) * kMultiplier +
         function.first_line;
}

}  // namespace

const PythonFunction* FunctionSet::add(PythonFunction function) {
  const auto [held, is_new] = functions_.insert(std::move(function));
  if (is_new) {
    const std::size_t bytes = kOverheadBytes + held->name.size() + held->file.size();
    bytes_ += bytes;
    if (std::ranges::binary_search(retired_hashes_, hash_of(*held))) returned_bytes_ += bytes;
    if (is_over_limit() && returned_bytes_ > bytes_ / 2) limit_bytes_ *= 2;
  }
  return &*held;
}

std::shared_ptr<void> FunctionSet::retire() {
  retired_hashes_.clear();
  for (const PythonFunction& function : functions_) retired_hashes_.push_back(hash_of(function));
  std::ranges::sort(retired_hashes_);
  bytes_ = returned_bytes_ = 0;
  // Moving a set leaves its elements where they are.
  return std::make_shared<std::set<PythonFunction>>(std::exchange(functions_, {}));
}

}  // namespace pysample::cpython
