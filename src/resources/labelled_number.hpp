#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace pysample::resources {

// Reads the number after a label in a file of /proc. Leaves `value` as it is if the label is
// missing.
inline bool read_labelled(std::string_view text, std::string_view label, std::uint64_t& value) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return false;
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t", at + label.size())));
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
}

}  // namespace pysample::resources
