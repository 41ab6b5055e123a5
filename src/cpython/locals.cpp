#include "pysample/cpython/locals.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "pysample/cpython/objects.hpp"
#include "scalars.hpp"

namespace pysample::cpython {
namespace {

// These bound how much of a stack and of each value is read and shown.
constexpr std::size_t kMaxFrames = 100;
constexpr std::size_t kMaxVariables = 50;
constexpr std::uint64_t kMaxItems = 6;
constexpr int kMaxDepth = 2;
constexpr std::size_t kMaxTextBytes = 60;
constexpr std::uint32_t kMaxDimensions = 32;
constexpr std::size_t kMaxShownTypeNameBytes = 128;
constexpr Address kWord = sizeof(Address);

// NOLINTBEGIN(misc-no-recursion): bounded by kMaxDepth.
class Describer {
 public:
  Describer(os::Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  std::string describe(Address object, int depth = 0) {
    const std::string type = type_name(object);
    if (type.empty()) return "<unreadable>";
    if (type == "NoneType") return "None";
    if (type == "bool") return integer(object) == "0" ? "False" : "True";
    if (type == "int") return integer(object);
    if (type == "str" || type == "numpy.str_")
      return quoted(read_str(memory_, layout_, object).value_or(""));
    if (type == "bytes" || type == "numpy.bytes_") {
      const auto size = std::min<std::size_t>(field(object, 0), kMaxTextBytes + 1);
      return 'b' + quoted(memory_.bytes(object + layout_.object.bytes_data(), size));
    }
    if (type == "list") return items("[]", field(object, 1), field(object, 0), depth);
    if (type == "tuple")
      return items("()", object + layout_.object.tuple_items, field(object, 0), depth);
    if (type == "dict") return dictionary(object, depth);
    if (type == "set" || type == "frozenset")
      return fmt::format("<{} of {}>", type, field(object, 1));
    if (type == "numpy.ndarray") return array(object);
    return describe_scalar(type, memory_.bytes(object + layout_.object.header, kMaxScalarBytes))
        .value_or(fmt::format("<{}>", type));
  }

  std::string type_name(Address object) {
    return shown_name_of_type(memory_.pointer(object + layout_.object.type()));
  }
  // The word at this index after the object's header.
  Address field(Address object, Address index) {
    return memory_.pointer(object + layout_.object.header + index * kWord);
  }

 private:
  std::string shown_name_of_type(Address type) {
    return memory_.c_string(memory_.pointer(type + layout_.object.type_name()),
                            kMaxShownTypeNameBytes);
  }

  static std::string quoted(std::string text) {
    if (text.size() <= kMaxTextBytes) return fmt::format("'{}'", text);
    // The cut must not split a UTF-8 character.
    constexpr std::size_t kMaxContinuationBytes = 3;
    std::size_t end = kMaxTextBytes;
    while (end > kMaxTextBytes - kMaxContinuationBytes && (text[end] & 0xC0) == 0x80) --end;
    return fmt::format("'{}'...", text.substr(0, end));
  }

  std::string integer(Address object) {
    constexpr int kDigitBits = 30;
    constexpr Address kMaxDigits = 4;  // More would not fit in 128 bits.
    const Address word = field(object, 0);
    const bool tagged = layout_.object.int_has_tag;
    const bool negative = tagged ? (word & 3) == 2 : word >> 63 != 0;
    const Address count = tagged ? word >> 3 : negative ? 0 - word : word;
    if (count > kMaxDigits) return fmt::format("<int of about {} bits>", count * kDigitBits);
    __uint128_t value = 0;
    int shift = 0;
    for (const auto digit :
         memory_.array<std::uint32_t>(object + layout_.object.header + kWord, count)) {
      value |= __uint128_t{digit} << std::exchange(shift, shift + kDigitBits);
    }
    return fmt::format("{}{}", negative ? "-" : "", value);
  }

  static std::string enclosed(std::string_view brackets, std::vector<std::string> parts,
                              Address count) {
    if (count > parts.size()) parts.push_back(fmt::format("... {} in all", count));
    return fmt::format("{}{}{}{}", brackets[0], fmt::join(parts, ", "),
                       brackets == "()" && count == 1 ? "," : "", brackets[1]);
  }

  std::string items(std::string_view brackets, Address first, Address count, int depth) {
    std::vector<std::string> parts;
    for (const Address item :
         memory_.array<Address>(first, depth < kMaxDepth ? std::min(count, kMaxItems) : 0)) {
      parts.push_back(describe(item, depth + 1));
    }
    return enclosed(brackets, std::move(parts), count);
  }

  std::string dictionary(Address object, int depth) {
    std::vector<std::string> parts;
    for (const auto& [key, value] :
         first_items(memory_, layout_, object, depth < kMaxDepth ? kMaxItems : 0)) {
      parts.push_back(fmt::format("{}: {}", describe(key, kMaxDepth), describe(value, depth + 1)));
    }
    return enclosed("{}", std::move(parts), field(object, 0));
  }

  std::string array(Address object) {
    const auto rank = std::min(static_cast<std::uint32_t>(field(object, 1)), kMaxDimensions);
    const auto shape = memory_.array<std::int64_t>(field(object, 2), rank);
    const std::string element = shown_name_of_type(field(field(object, 5), 0));
    return fmt::format("ndarray(shape=({}{}), dtype={})", fmt::join(shape, ", "),
                       rank == 1 ? "," : "", element.substr(element.rfind('.') + 1));
  }

  os::Memory& memory_;
  const Layout& layout_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<FrameLocals> read_locals(os::Memory& memory, const Layout& layout,
                                     std::span<const Address> frames) {
  Describer describer(memory, layout);
  std::vector<FrameLocals> all;
  for (const Address frame : frames.first(std::min(frames.size(), kMaxFrames))) {
    const Address code = memory.pointer(frame + layout.frame.code) & ~layout.frame.tag_bits;
    FrameLocals& locals = all.emplace_back();
    locals.function =
        read_str(memory, layout, memory.pointer(code + layout.code.name)).value_or("");
    std::vector<Address> names;
    for (const Offset before : layout.code.names_before_file) {
      if (before == 0) break;
      const Address tuple = memory.pointer(code + layout.code.file - before);
      const auto more =
          memory.array<Address>(tuple + layout.object.tuple_items,
                                std::min(describer.field(tuple, 0), kMaxVariables - names.size()));
      names.insert(names.end(), more.begin(), more.end());
    }
    for (std::size_t slot = 0; slot < names.size(); ++slot) {
      Address value =
          memory.pointer(frame + layout.frame.locals + slot * kWord) & ~layout.frame.tag_bits;
      if (value != 0 && describer.type_name(value) == "cell") value = describer.field(value, 0);
      if (value == 0) continue;
      locals.variables.push_back(
          {read_str(memory, layout, names[slot]).value_or(""), describer.describe(value)});
    }
  }
  return all;
}

}  // namespace pysample::cpython
