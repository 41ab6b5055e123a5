#include "pysample/analysis/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace pysample::analysis {
namespace {

std::string plural(std::string_view noun, std::size_t count) {
  return fmt::format("{}{}", noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace

std::string seconds_text(double seconds) {
  return fmt::format("{:.{}f} s", seconds,
                     std::abs(seconds) < 10    ? 2
                     : std::abs(seconds) < 100 ? 1
                                               : 0);
}

std::string length_text(double seconds) {
  if (seconds >= 0.9995) return seconds_text(seconds);
  const bool is_tiny = seconds < 0.9995e-3;
  const double number = seconds * (is_tiny ? 1e6 : 1e3);
  return fmt::format("{:.{}f} {}", number,
                     number < 0.995  ? 2
                     : number < 9.95 ? 1
                                     : 0,
                     is_tiny ? "µs" : "ms");
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 10 ? 1 : 0, kUnits.at(unit));
}

std::string percent_text(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}", count, plural(noun, count));
}

std::string ranges_text(std::vector<std::uint32_t> numbers) {
  // After this many numbers or ranges, the rest are only counted.
  constexpr int kMaxParts = 12;
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  std::string text;
  int parts = 0;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    if (++parts > kMaxParts) return text + fmt::format(" and {} more", numbers.size() - first);
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    if (last == first + 1) last = first;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

std::string listed(std::string_view noun, std::vector<std::uint32_t> numbers) {
  const std::string ranges = ranges_text(std::move(numbers));
  return fmt::format("{} {}", plural(noun, ranges.find_first_of(",-") == std::string::npos ? 1 : 2),
                     ranges);
}

std::string names_text(const std::set<std::string>& names) {
  constexpr std::size_t kMaxNames = 6;
  std::string text;
  std::size_t count = 0;
  for (const std::string& name : names) {
    if (count == kMaxNames) return text + fmt::format(" and {} more", names.size() - count);
    text += (count++ == 0 ? "" : ", ") + name;
  }
  return text;
}

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace pysample::analysis
