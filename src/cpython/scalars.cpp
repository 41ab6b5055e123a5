#include "scalars.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <limits>
#include <map>

namespace pysample::cpython {
namespace {

// The value of a datetime64 or a timedelta64.
struct NumpyTime {
  std::int64_t count;
  std::uint32_t unit;  // An index into kTimeUnits.
  std::int32_t multiple;
};
constexpr std::int64_t kNotATime = std::numeric_limits<std::int64_t>::min();
constexpr std::array kTimeUnits{"Y", "M",  "W",  "B",  "D",  "h",  "m",
                                "s", "ms", "us", "ns", "ps", "fs", "as"};

template <typename T>
std::string integer_text(T value) {
  return fmt::to_string(+value);
}

std::string bool_text(std::uint8_t value) { return value != 0 ? "True" : "False"; }

template <typename T>
std::string real_text(T value) {
  const std::string text = std::isnan(value) ? "nan" : fmt::to_string(value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

template <typename T>
std::string complex_text(std::array<T, 2> parts) {
  const auto [real, imaginary] = parts;
  if (real == 0 && !std::signbit(real)) return fmt::format("{}j", imaginary);
  return fmt::format("({}{:+}j)", real, imaginary);
}

// C++20 has no 16-bit float. The text has the fewest digits that still identify the value.
std::string half_text(std::uint16_t bits) {
  constexpr int kFractionBits = 10, kExponentBias = 15, kLargestExponent = 31, kMostDigits = 5;
  const int exponent = bits >> kFractionBits & kLargestExponent;
  const int fraction = bits & ((1 << kFractionBits) - 1);
  const double sign = bits >> 15 != 0 ? -1 : 1;
  if (exponent == kLargestExponent) return fraction != 0 ? "nan" : real_text(sign * HUGE_VAL);
  const double step = std::ldexp(1.0, std::max(exponent, 1) - kExponentBias - kFractionBits);
  const double value = step * (fraction + (exponent != 0 ? 1 << kFractionBits : 0));
  // Below a power of two, the values lie twice as close.
  const double step_below = fraction == 0 && exponent > 1 ? step / 2 : step;
  for (int digits = 1; digits < kMostDigits; ++digits) {
    const double rounded = std::stod(fmt::format("{:.{}g}", value, digits));
    if (rounded - value < step / 2 && value - rounded < step_below / 2)
      return real_text(sign * rounded);
  }
  return fmt::format("{:.{}g}", sign * value, kMostDigits);
}

std::string time_with_unit(std::string_view type, const NumpyTime& time) {
  if (time.count == kNotATime) return "NaT";
  if (time.unit >= kTimeUnits.size()) return fmt::format("{}({})", type, time.count);
  return fmt::format("{}({}, '{}{}')", type, time.count,
                     time.multiple != 1 ? fmt::to_string(time.multiple) : "",
                     kTimeUnits.at(time.unit));
}

std::string duration_text(NumpyTime time) { return time_with_unit("timedelta64", time); }

// The usual units give an ISO date, as in NumPy.
std::string date_text(NumpyTime time) {
  struct Unit {
    std::int64_t seconds;
    int decimals;
    const char* format;
  };
  static const std::map<std::string_view, Unit> units{
      {"D", {86'400, 0, "%F"}}, {"h", {3600, 0, "%FT%H"}}, {"m", {60, 0, "%FT%R"}},
      {"s", {1, 0, "%FT%T"}},   {"ms", {1, 3, "%FT%T"}},   {"us", {1, 6, "%FT%T"}},
      {"ns", {1, 9, "%FT%T"}}};
  const auto found = units.find(time.unit < kTimeUnits.size() ? kTimeUnits.at(time.unit) : "");
  if (found == units.end() || time.multiple != 1 || time.count == kNotATime)
    return time_with_unit("datetime64", time);
  const Unit& unit = found->second;
  const std::int64_t per_second = std::llround(std::pow(10, unit.decimals));
  const std::int64_t rest = time.count % per_second;
  std::time_t seconds = 0;
  std::tm date{};
  if (__builtin_mul_overflow(time.count / per_second - (rest < 0 ? 1 : 0), unit.seconds,
                             &seconds) ||
      ::gmtime_r(&seconds, &date) == nullptr) {
    return time_with_unit("datetime64", time);
  }
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), unit.format, &date);
  if (unit.decimals == 0) return text.data();
  return fmt::format("{}.{:0{}}", text.data(), rest < 0 ? rest + per_second : rest, unit.decimals);
}

template <typename T>
std::optional<std::string> text_of(std::string_view bytes, std::string (*format)(T)) {
  T value{};
  if (bytes.size() < sizeof value) return std::nullopt;
  std::memcpy(&value, bytes.data(), sizeof value);
  return format(value);
}

}  // namespace

std::optional<std::string> describe_scalar(std::string_view type, std::string_view bytes) {
  if (type == "float") return text_of(bytes, real_text<double>);
  if (type == "complex") return text_of(bytes, complex_text<double>);
  constexpr std::string_view kPrefix = "numpy.";
  if (!type.starts_with(kPrefix)) return std::nullopt;
  type.remove_prefix(kPrefix.size());
  // Where a type has two names, they are those of NumPy 2 and of earlier versions.
  if (type == "bool" || type == "bool_") return text_of(bytes, bool_text);
  if (type == "int8") return text_of(bytes, integer_text<std::int8_t>);
  if (type == "int16") return text_of(bytes, integer_text<std::int16_t>);
  if (type == "int32") return text_of(bytes, integer_text<std::int32_t>);
  if (type == "int64" || type == "longlong") return text_of(bytes, integer_text<std::int64_t>);
  if (type == "uint8") return text_of(bytes, integer_text<std::uint8_t>);
  if (type == "uint16") return text_of(bytes, integer_text<std::uint16_t>);
  if (type == "uint32") return text_of(bytes, integer_text<std::uint32_t>);
  if (type == "uint64" || type == "ulonglong") return text_of(bytes, integer_text<std::uint64_t>);
  if (type == "float16") return text_of(bytes, half_text);
  if (type == "float32") return text_of(bytes, real_text<float>);
  if (type == "float64") return text_of(bytes, real_text<double>);
  if (type == "longdouble" || type == "float128") return text_of(bytes, real_text<long double>);
  if (type == "complex64") return text_of(bytes, complex_text<float>);
  if (type == "complex128") return text_of(bytes, complex_text<double>);
  if (type == "clongdouble" || type == "complex256")
    return text_of(bytes, complex_text<long double>);
  if (type == "datetime64") return text_of(bytes, date_text);
  if (type == "timedelta64") return text_of(bytes, duration_text);
  return std::nullopt;
}

}  // namespace pysample::cpython
