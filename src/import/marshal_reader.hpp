// The part of Python's marshal format that profiles use, for 2.7 and 3.x.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace pysample::importing::marshal {

using ValueId = std::uint32_t;

enum class Type : std::uint8_t { Other, Number, Text, Tuple, Dict };

// Parses the first object in `bytes`, which must outlive the document. Back-references share a
// value and are never expanded, so memory is bounded by the input's size. Whatever is malformed, or
// is not of the type asked for, throws profile::RecordingError.
class Document {
 public:
  explicit Document(std::string_view bytes);

  [[nodiscard]] ValueId root() const { return root_; }
  [[nodiscard]] Type type(ValueId id) const { return values_[id].type; }
  [[nodiscard]] double number(ValueId id) const;
  [[nodiscard]] std::string_view text(ValueId id) const;
  [[nodiscard]] std::span<const ValueId> tuple(ValueId id) const;
  // Keys and values in turn.
  [[nodiscard]] std::span<const ValueId> dict(ValueId id) const;

 private:
  struct Value {
    Type type = Type::Other;
    std::uint32_t start = 0;  // In bytes_ for text, in items_ for containers.
    std::uint32_t size = 0;
    double number = 0;
  };

  std::string_view take(std::size_t size);
  template <typename T>
  T take_as();
  double take_long();
  Value take_text(std::uint32_t size);
  Value take_items(Type type, std::uint32_t count, int depth);
  Value take_code(int depth);
  Value take_payload(char code, int depth);
  ValueId take_value(int depth);
  [[nodiscard]] const Value& expect(ValueId id, Type type) const;

  std::string_view bytes_;
  std::size_t position_ = 0;
  std::vector<Value> values_;
  std::vector<ValueId> items_;
  std::vector<ValueId> flagged_;   // What 3.x refers back to.
  std::vector<ValueId> interned_;  // What 2.7 refers back to.
  ValueId root_ = 0;
  bool holds_code_ = false;
  std::size_t code_shape_ = 0;
};

[[noreturn]] void reject();

}  // namespace pysample::importing::marshal
