// Names come from the profiled program and may hold any bytes. These keep them as plain text.
#pragma once

#include <string>
#include <string_view>

namespace pysample::profile {

// Bytes that are not UTF-8 become \xNN.
std::string valid_utf8(std::string_view bytes);
// As valid_utf8, and so do control characters: the result is one line that is safe on a terminal.
std::string printable(std::string_view bytes);
// As printable, for XML text and attributes.
std::string xml_text(std::string_view bytes);

// In quotes, as valid_utf8, and safe inside an HTML script element.
std::string json_string(std::string_view bytes);
// The same JSON, without any "</script>" or "<!--" in it.
std::string script_safe(std::string_view json);

// Python's surrogateescape, in the form that marshal stores, and its inverse.
std::string to_python_string(std::string_view bytes);
std::string from_python_string(std::string_view text);

}  // namespace pysample::profile
