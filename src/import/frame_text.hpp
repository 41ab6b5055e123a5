// Frames, from the text in which other profilers and pysample's own exports write them.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "pysample/profile/model.hpp"

namespace pysample::importing {

// A double holds every count up to this exactly.
inline constexpr double kMaxCount = 1e15;

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

// Reads `name (file:line)`, `symbol (library)`, `file:name:line`, `{built-in}` and `[note]`.
// Anything else is the name of a native function.
profile::Frame parse_frame(std::string_view text);
profile::Frame native_frame(std::string_view name, std::string_view library);

// Throws profile::RecordingError beyond the limit.
void check_depth(std::size_t depth);

}  // namespace pysample::importing
