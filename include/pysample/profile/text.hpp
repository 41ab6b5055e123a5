// Names come from the profiled program and may hold any bytes. These keep them as plain text.
#pragma once

#include <string>
#include <string_view>

namespace pysample::profile {

// Bytes that are not UTF-8 become \xNN.
std::string valid_utf8(std::string_view bytes);
// As valid_utf8, but control characters become \xNN too, so the result is one line that is safe on
// a terminal.
std::string printable(std::string_view bytes);
// As printable, for XML text and attributes.
std::string xml_text(std::string_view bytes);

// A quoted JSON string of the valid_utf8 text, which is safe inside an HTML script element.
std::string json_string(std::string_view bytes);
// The same JSON, without any "</script>" or "<!--" in it.
std::string script_safe(std::string_view json);

// These convert between raw bytes and the form in which marshal stores a string that Python has
// decoded with surrogateescape.
std::string to_python_string(std::string_view bytes);
std::string from_python_string(std::string_view text);

}  // namespace pysample::profile
