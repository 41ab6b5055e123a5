#include "pysample/cpython/objects.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "remote_struct.hpp"

namespace pysample::cpython {
namespace {

// Four times the longest path that Linux takes.
constexpr std::size_t kMaxCharacters = 16'000;
// The line table of a function of some two million lines.
constexpr std::uint64_t kMaxContentBytes = std::uint64_t{32} << 20;
// Bounds how many entries of a dict are looked at.
constexpr std::uint64_t kMaxAttributes = 256;
// Unicode ends here, so a higher value shows that the object is not a str.
constexpr std::uint32_t kLastCodePoint = 0x10FFFF;

void append_character(std::string& text, std::uint32_t code) {
  const auto add = [&](std::uint32_t byte) { text.push_back(static_cast<char>(byte)); };
  // Python stores a byte that it could not decode as one of these surrogates.
  if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF)) return add(code & 0xFF);
  const unsigned tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  add(0xFF80U >> tail | code >> (6 * tail));
  for (unsigned shift = 6 * tail; shift > 0;) add(0x80 | (code >> (shift -= 6) & 0x3F));
}

struct Entries {
  Address first_key = 0;  // Each value follows its key.
  std::size_t stride = 0;
  std::uint64_t count = 0;
};

Entries entries_of(os::Memory& memory, const Layout& layout, Address keys) {
  const RemoteStruct header(memory, keys, 0, 40);
  if (layout.attributes == Attributes::Dict) {
    const auto slots = header.get<std::uint64_t>(8);
    return {keys + 40 +
                slots * (slots <= 0xFF     ? 1
                         : slots <= 0xFFFF ? 2
                                           : 4) +
                8,
            24, header.get<std::uint64_t>(32)};
  }
  // Free-threaded builds add a one-byte lock where the others have padding.
  const Address start = keys + 32 + (Address{1} << (header.get<std::uint8_t>(9) & 31U));
  const bool has_hashes = header.get<std::uint8_t>(10) == 0;
  return {start + (has_hashes ? 8 : 0), has_hashes ? 24U : 16U, header.get<std::uint64_t>(24)};
}

// `values` is 0 if the dict keeps each value next to its key.
Address look_up(os::Memory& memory, const Layout& layout, Address keys, Address values,
                std::string_view name) {
  const Entries entries = entries_of(memory, layout, keys);
  for (std::uint64_t index = 0; index < std::min(entries.count, kMaxAttributes); ++index) {
    const Address key = entries.first_key + index * entries.stride;
    if (read_str(memory, layout, memory.pointer(key)) != name) continue;
    if (values == 0) return memory.pointer(key + sizeof(Address));
    const std::size_t counters = layout.attributes == Attributes::InlineValues ? 1 : 0;
    return memory.pointer(values + (counters + index) * sizeof(Address));
  }
  return 0;
}

// co_names follows co_consts. Before 3.11, it lies right before the names of the variables.
Address place_of_names(const Layout& layout, Address code) {
  const auto& shape = layout.code;
  return code + (shape.bytecode != kAbsent
                     ? layout.object.header + 2 * sizeof(Address)
                     : shape.file - shape.names_before_file[0] - sizeof(Address));
}

}  // namespace

Address constants_of_code(os::Memory& memory, const Layout& layout, Address code) {
  return memory.pointer(place_of_names(layout, code) - sizeof(Address));
}

Address names_of_code(os::Memory& memory, const Layout& layout, Address code) {
  return memory.pointer(place_of_names(layout, code));
}

std::optional<Content> content_of_str(os::Memory& memory, const Layout& layout, Address object) {
  const auto& shape = layout.object;
  const RemoteStruct header(memory, object, shape.length(), shape.text_state() + 4);
  const auto length = header.get<std::uint64_t>(shape.length());
  const TextState state(shape, header.get<std::uint32_t>(shape.text_state()));
  if (!state.is_valid() || length > kMaxContentBytes) return std::nullopt;
  const Address place = object + state.content_offset;
  const Address start = state.is_compact ? place : memory.pointer(place);
  return Content{{start, start + length * state.character_size}, state.character_size};
}

std::optional<Content> content_of_bytes(os::Memory& memory, const Layout& layout, Address object) {
  const auto length = memory.read<std::uint64_t>(object + layout.object.length());
  if (!length || *length > kMaxContentBytes) return std::nullopt;
  const Address start = object + layout.object.bytes_data();
  return Content{{start, start + *length}};
}

std::optional<std::string> read_str(os::Memory& memory, const Layout& layout, Address object) {
  const auto content = content_of_str(memory, layout, object);
  if (!content) return std::nullopt;
  const std::size_t step = content->character_size;
  const std::size_t size = std::min(content->range.size(), kMaxCharacters * step);
  const std::string raw = memory.bytes(content->range.start, size);
  return raw.size() == size ? decode_str(raw, step) : std::nullopt;
}

std::optional<std::string> decode_str(std::string_view content, std::size_t character_size) {
  if (!std::has_single_bit(character_size) || character_size > sizeof(std::uint32_t))
    return std::nullopt;
  std::string text;
  for (std::size_t index = 0; index < std::min(content.size() / character_size, kMaxCharacters);
       ++index) {
    std::uint32_t code = 0;
    std::memcpy(&code, &content[index * character_size], character_size);
    if (code > kLastCodePoint) return std::nullopt;
    append_character(text, code);
  }
  return text;
}

std::string name_of_type(os::Memory& memory, const Layout& layout, Address type) {
  // Enough for the names that C++ binding generators make up.
  constexpr std::size_t kLongestTypeName = 512;
  return memory.c_string(memory.pointer(type + layout.object.type_name()), kLongestTypeName);
}

std::optional<std::int32_t> read_small_int(os::Memory& memory, const Layout& layout,
                                           Address object) {
  const auto word = memory.read<std::int64_t>(object + layout.object.length());
  if (!word) return std::nullopt;
  // The lowest two bits of a tag are 0 for a positive number, 1 for zero and 2 for a negative one.
  const std::int64_t digits = layout.object.int_has_tag ? (*word >> 3) * (1 - (*word & 3)) : *word;
  if (digits == 0) return 0;
  if (digits != 1 && digits != -1) return std::nullopt;
  const auto digit = memory.read<std::int32_t>(object + layout.object.length() + sizeof(Address));
  if (!digit || *digit < 0) return std::nullopt;
  return digits < 0 ? -*digit : *digit;
}

std::vector<std::pair<Address, Address>> first_items(os::Memory& memory, const Layout& layout,
                                                     Address dict, std::size_t count) {
  const Address keys = dict + layout.object.dict_keys();
  const Entries entries = entries_of(memory, layout, memory.pointer(keys));
  std::vector<std::pair<Address, Address>> items;
  for (std::uint64_t index = 0;
       index < std::min(entries.count, kMaxAttributes) && items.size() < count; ++index) {
    const Address key = entries.first_key + index * entries.stride;
    if (const Address value = memory.pointer(key + sizeof(Address)))
      items.emplace_back(memory.pointer(key), value);
  }
  return items;
}

Address instance_attribute(os::Memory& memory, const Layout& layout, Address object,
                           std::string_view name) {
  const auto& shape = layout.object;
  const Address type = memory.pointer(object + shape.type());
  Address dict = 0;
  Address values = 0;
  if (layout.attributes == Attributes::Dict) {
    dict = memory.pointer(object + memory.pointer(type + shape.type_dict_offset()));
  } else {
    dict = memory.pointer(object + shape.managed_dict);
  }
  if (layout.attributes == Attributes::ValuesOrDict) {
    values = memory.pointer(object + shape.managed_dict - sizeof(Address));
  } else if (layout.attributes == Attributes::TaggedValues && dict % 2 == 1) {
    values = dict + 1;
  } else if (layout.attributes == Attributes::InlineValues && dict == 0) {
    values = object + memory.pointer(type + shape.type_basic_size());
  }
  if (values != 0) {
    return look_up(memory, layout, memory.pointer(type + shape.cached_keys), values, name);
  }
  const Address keys = dict + shape.dict_keys();
  return look_up(memory, layout, memory.pointer(keys), memory.pointer(keys + sizeof(Address)),
                 name);
}

}  // namespace pysample::cpython
