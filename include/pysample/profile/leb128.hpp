#pragma once

#include <cstdint>
#include <string>

namespace pysample::profile {

inline void append_leb128(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

}  // namespace pysample::profile
