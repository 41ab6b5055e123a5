// Python objects in the target. Each reader gives nothing for what is not such an object.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// Where the content of a str or bytes lies.
struct Content {
  Range range;
  unsigned character_size = 1;
};
std::optional<Content> content_of_str(os::Memory& memory, const Layout& layout, Address object);
std::optional<Content> content_of_bytes(os::Memory& memory, const Layout& layout, Address object);

// As UTF-8, but with the undecodable bytes of a file name as they were. A very long one is cut.
std::optional<std::string> read_str(os::Memory& memory, const Layout& layout, Address object);
// The same, for a str's content that has been copied already.
std::optional<std::string> decode_str(std::string_view content, std::size_t character_size);

// Empty if the object is not a type.
std::string name_of_type(os::Memory& memory, const Layout& layout, Address type);

// A code object's tuples co_consts and co_names.
Address constants_of_code(os::Memory& memory, const Layout& layout, Address code);
Address names_of_code(os::Memory& memory, const Layout& layout, Address code);

// The value of an int of at most 30 bits. The caller must know that the object is an int.
std::optional<std::int32_t> read_small_int(os::Memory& memory, const Layout& layout,
                                           Address object);

// Up to `count` pairs of key and value. Empty for a dict that shares its keys, as the dict of an
// instance does.
std::vector<std::pair<Address, Address>> first_items(os::Memory& memory, const Layout& layout,
                                                     Address dict, std::size_t count);

// The attribute of an instance of a Python class, or 0.
Address instance_attribute(os::Memory& memory, const Layout& layout, Address object,
                           std::string_view name);

}  // namespace pysample::cpython
