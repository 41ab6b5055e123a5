#pragma once

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <string>

#include "pysample/profile/leb128.hpp"

namespace pysample::reporting {

// Unsigned LEB128, in base64, as `unpack` in model.js reads it.
class PackedNumbers {
 public:
  void add(std::uint64_t value) { profile::append_leb128(bytes_, value); }
  void add_rounded(double value) {
    // JavaScript's numbers are exact up to a little more than this.
    constexpr double kLargest = 1e15;
    add(static_cast<std::uint64_t>(std::clamp(value + 0.5, 0.0, kLargest)));
  }
  [[nodiscard]] std::string text() const {
    using namespace boost::archive::iterators;
    using Base64 = base64_from_binary<transform_width<const char*, 6, 8>>;
    std::string encoded(Base64(bytes_.data()), Base64(bytes_.data() + bytes_.size()));
    encoded.append((4 - encoded.size() % 4) % 4, '=');
    return encoded;
  }

 private:
  std::string bytes_;
};

}  // namespace pysample::reporting
