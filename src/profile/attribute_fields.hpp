// Copies the fields of a struct to a sample's attributes, and back. A field that is empty or 0 has
// no attribute.
#pragma once

#include <span>
#include <utility>

#include "pysample/profile/model.hpp"

namespace pysample::profile {

struct FieldWriter {
  Attributes& attributes;

  void operator()(const char* name, const std::string& text) const {
    if (!text.empty()) attributes[name] = text;
  }
  void operator()(const char* name, std::integral auto number) const {
    if (number) attributes[name] = static_cast<std::int64_t>(number);
  }
  template <typename Number>
  void operator()(const char* name, const std::optional<Number>& number) const {
    if (number) attributes[name] = static_cast<std::int64_t>(*number);
  }
  template <typename Enum>
  void operator()(const char* name, Enum value, std::span<const char* const> names) const {
    (*this)(name, std::string(names[static_cast<std::size_t>(value)]));
  }
};

struct FieldReader {
  const Attributes& attributes;

  template <typename Value>
  [[nodiscard]] const Value* find(const char* name) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? nullptr : std::get_if<Value>(&found->second);
  }
  void operator()(const char* name, std::string& text) const {
    if (const auto* value = find<std::string>(name)) text = *value;
  }
  void operator()(const char* name, bool& flag) const { flag = attributes.contains(name); }
  template <typename Number>
  void operator()(const char* name, std::optional<Number>& number) const {
    const auto* value = find<std::int64_t>(name);
    if (value != nullptr && std::in_range<Number>(*value)) number = static_cast<Number>(*value);
  }
  template <std::integral Number>
  void operator()(const char* name, Number& number) const {
    std::optional<Number> found;
    (*this)(name, found);
    number = found.value_or(0);
  }
  template <typename Enum>
  void operator()(const char* name, Enum& value, std::span<const char* const> names) const {
    const auto* text = find<std::string>(name);
    const auto found = text != nullptr ? std::ranges::find(names, *text) : names.end();
    if (found != names.end()) value = static_cast<Enum>(found - names.begin());
  }
};

}  // namespace pysample::profile
