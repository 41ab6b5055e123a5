#include "marshal_reader.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "pysample/profile/recording_error.hpp"

namespace pysample::importing::marshal {
namespace {

constexpr int kMaxNesting = 200;  // A profile nests four deep, but may hold a script's code.
constexpr std::size_t kMaxValues = std::size_t{16} << 20;
constexpr unsigned kReferenceFlag = 0x80;

struct CodeShape {
  std::size_t leading_integers;
  std::uint32_t trailing_objects;
};
// How a code object is laid out in Python 3.11 and later, 3.8 to 3.10, 3.0 to 3.7, and 2.7.
constexpr std::array<CodeShape, 4> kCodeShapes{{{5, 2}, {6, 1}, {5, 1}, {4, 1}}};

}  // namespace

void reject() { throw profile::RecordingError("it is damaged, or is not a profile"); }

// `python -m profile` names one entry by the script's code object. The file does not say which
// Python version wrote that object, so each layout is tried in turn.
Document::Document(std::string_view bytes) : bytes_(bytes) {
  for (;; ++code_shape_) {
    try {
      root_ = take_value(0);
      return;
    } catch (const profile::RecordingError&) {
      if (!holds_code_ || code_shape_ + 1 == kCodeShapes.size()) throw;
    }
    position_ = 0;
    values_.clear();
    items_.clear();
    flagged_.clear();
    interned_.clear();
  }
}

std::string_view Document::take(std::size_t size) {
  if (size > bytes_.size() - position_) throw profile::RecordingError("it is cut off");
  position_ += size;
  return bytes_.substr(position_ - size, size);
}

template <typename T>
T Document::take_as() {
  T value{};
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

double Document::take_long() {
  // Python stores a long in digits of 15 bits. The limit keeps the exponent from overflowing an
  // int, and is far beyond the range of a double.
  constexpr int kDigitBits = 15;
  constexpr int kMaxDigitIndex = 100;
  const std::int64_t digits = take_as<std::int32_t>();
  double value = 0;
  for (int index = 0; index < std::abs(digits); ++index) {
    value += std::ldexp(take_as<std::uint16_t>(), kDigitBits * std::min(index, kMaxDigitIndex));
  }
  return digits < 0 ? -value : value;
}

Document::Value Document::take_text(std::uint32_t size) {
  const auto start = static_cast<std::uint32_t>(position_);
  take(size);
  return {Type::Text, start, size};
}

// NOLINTBEGIN(misc-no-recursion): bounded by kMaxNesting.
Document::Value Document::take_items(Type type, std::uint32_t count, int depth) {
  std::vector<ValueId> items;
  if (type == Type::Dict) {
    while (!bytes_.substr(position_).starts_with('0')) {
      items.push_back(take_value(depth + 1));
      items.push_back(take_value(depth + 1));
    }
    take(1);
  }
  for (; count > 0; --count) items.push_back(take_value(depth + 1));
  const auto start = static_cast<std::uint32_t>(items_.size());
  items_.insert(items_.end(), items.begin(), items.end());
  return {type, start, static_cast<std::uint32_t>(items.size())};
}

Document::Value Document::take_code(int depth) {
  holds_code_ = true;
  const CodeShape& shape = kCodeShapes.at(code_shape_);
  take(shape.leading_integers * sizeof(std::int32_t));
  // Every version has this many objects between the leading integers and the first line's number.
  constexpr std::uint32_t kMiddleObjects = 8;
  take_items(Type::Other, kMiddleObjects, depth);
  take(sizeof(std::int32_t));
  take_items(Type::Other, shape.trailing_objects, depth);
  return {};
}

Document::Value Document::take_payload(char code, int depth) {
  const auto number = [](auto value) {
    return Value{Type::Number, 0, 0, static_cast<double>(value)};
  };
  switch (code) {
    case 'N':
    case 'T':
    case 'F':
    case '.':
      return {};
    case 'c':
      return take_code(depth);
    case ':':
      return take_items(Type::Other, 3, depth);
    case 'y':
      take(2 * sizeof(double));
      return {};
    case 'i':
      return number(take_as<std::int32_t>());
    case 'I':
      return number(take_as<std::int64_t>());
    case 'l':
      return number(take_long());
    case 'g':
      return number(take_as<double>());
    case 'z':
    case 'Z':
      return take_text(take_as<std::uint8_t>());
    case 'a':
    case 'A':
    case 'u':
    case 't':
    case 's':
      return take_text(take_as<std::uint32_t>());
    case ')':
      return take_items(Type::Tuple, take_as<std::uint8_t>(), depth);
    case '(':
    case '[':
    case '>':
      return take_items(Type::Tuple, take_as<std::uint32_t>(), depth);
    case '{':
      return take_items(Type::Dict, 0, depth);
    default:
      reject();
  }
}

ValueId Document::take_value(int depth) {
  if (depth > kMaxNesting) reject();
  const auto byte = take_as<std::uint8_t>();
  const auto code = static_cast<char>(byte & ~kReferenceFlag);
  if (code == 'r' || code == 'R') {
    const std::vector<ValueId>& earlier = code == 'r' ? flagged_ : interned_;
    const auto index = take_as<std::uint32_t>();
    if (index >= earlier.size()) reject();
    return earlier[index];
  }
  if (values_.size() >= kMaxValues) {
    throw profile::RecordingError("it is over the limit of 16 million values");
  }
  // A container is numbered before its contents.
  const auto id = static_cast<ValueId>(values_.size());
  values_.emplace_back();
  if ((byte & kReferenceFlag) != 0) flagged_.push_back(id);
  if (code == 't') interned_.push_back(id);
  const Value value = take_payload(code, depth);
  values_[id] = value;
  return id;
}
// NOLINTEND(misc-no-recursion)

const Document::Value& Document::expect(ValueId id, Type type) const {
  if (values_[id].type != type) reject();
  return values_[id];
}

double Document::number(ValueId id) const { return expect(id, Type::Number).number; }

std::string_view Document::text(ValueId id) const {
  const Value& value = expect(id, Type::Text);
  return bytes_.substr(value.start, value.size);
}

std::span<const ValueId> Document::tuple(ValueId id) const {
  const Value& value = expect(id, Type::Tuple);
  return std::span(items_).subspan(value.start, value.size);
}

std::span<const ValueId> Document::dict(ValueId id) const {
  const Value& value = expect(id, Type::Dict);
  return std::span(items_).subspan(value.start, value.size);
}

}  // namespace pysample::importing::marshal
