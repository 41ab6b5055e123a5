#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

namespace pysample::os {

// Takes a line of /proc apart without allocating.
class Fields {
 public:
  explicit Fields(std::string_view text) : rest_(text) {}

  std::string_view word(char separator = ' ') {
    const std::string_view found = rest_.substr(0, rest_.find(separator));
    rest_.remove_prefix(std::min(rest_.size(), found.size() + 1));
    return found;
  }

  // 0 if the field is not a number.
  std::uint64_t number(int base = 10, char separator = ' ') {
    std::string_view digits = word(separator);
    if (digits.starts_with("0x")) digits.remove_prefix(2);
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    return value;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

inline std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.ends_with(kMark) ? path.substr(0, path.size() - kMark.size()) : path;
}

}  // namespace pysample::os
