#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pysample/profile/packages.hpp"

namespace pysample::cpython {

struct PythonFunction {
  std::string name;
  std::string file;
  std::uint32_t first_line = 0;
  profile::Origin origin = profile::origin_of(name, file);

  auto operator<=>(const PythonFunction&) const = default;
};

// Holds each distinct PythonFunction once, so that samples can refer to it by pointer.
class FunctionSet {
 public:
  // Some 20,000 functions with names and paths of the usual length.
  static constexpr std::size_t kFirstLimitBytes = std::size_t{4} << 20;

  // The result never changes, and lives until the owner that `retire` returns is destroyed.
  const PythonFunction* add(PythonFunction function);

  // The limit doubles whenever it is reached mostly by functions that were retired the last time.
  // Those belong to code that the program keeps, so retiring them again would gain nothing.
  [[nodiscard]] bool is_over_limit() const { return bytes_ > limit_bytes_; }
  // Empties the set, and returns the owner of the functions that it held.
  std::shared_ptr<void> retire();

 private:
  std::set<PythonFunction> functions_;
  std::vector<std::size_t> retired_hashes_;  // Sorted.
  std::size_t bytes_ = 0;
  std::size_t returned_bytes_ = 0;  // The part of `bytes_` that was retired the last time.
  std::size_t limit_bytes_ = kFirstLimitBytes;
};

}  // namespace pysample::cpython
