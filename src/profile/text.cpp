#include "pysample/profile/text.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <optional>

namespace pysample::profile {
namespace {

struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  // Empty for a single byte that is not UTF-8.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {text.substr(0, 1), lead};
  const Character stray{text.substr(0, 1), std::nullopt};
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return stray;
  char32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0U) != 0x80) return stray;
    code = (code << 6) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallest.at(length) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
    return stray;
  }
  return {text.substr(0, length), code};
}

template <typename Keep, typename Escape>
std::string rewrite(std::string_view text, Keep keep, Escape escape) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.code && keep(*character.code)) {
      result += character.bytes;
    } else {
      for (const unsigned char byte : character.bytes) result += escape(byte);
    }
    text.remove_prefix(character.bytes.size());
  }
  return result;
}

bool is_any(char32_t /*code*/) { return true; }

bool is_printable(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool banned_in_xml = code == 0xFFFE || code == 0xFFFF;
  return !control && !breaks_or_reorders && !banned_in_xml;
}

std::string hex_escape(unsigned byte) { return fmt::format("\\x{:02x}", byte); }

}  // namespace

std::string valid_utf8(std::string_view bytes) { return rewrite(bytes, is_any, hex_escape); }

std::string printable(std::string_view bytes) { return rewrite(bytes, is_printable, hex_escape); }

std::string xml_text(std::string_view bytes) {
  std::string result;
  for (const char character : printable(bytes)) {
    switch (character) {
      case '<':
        result += "&lt;";
        break;
      case '>':
        result += "&gt;";
        break;
      case '&':
        result += "&amp;";
        break;
      case '"':
        result += "&quot;";
        break;
      default:
        result += character;
    }
  }
  return result;
}

std::string json_string(std::string_view bytes) {
  return script_safe(nlohmann::json(valid_utf8(bytes)).dump());
}

std::string script_safe(std::string_view json) {
  std::string text;
  for (const char character : json)
    text += character == '<' ? std::string_view("\\u003c") : std::string_view(&character, 1);
  return text;
}

std::string to_python_string(std::string_view bytes) {
  // The three bytes of the code point U+DC00 + byte.
  return rewrite(bytes, is_any, [](unsigned byte) {
    return std::string{'\xED', static_cast<char>(0xB0 | (byte >> 6)),
                       static_cast<char>(0x80 | (byte & 0x3F))};
  });
}

std::string from_python_string(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    if (text.size() >= 3 && (text.starts_with("\xED\xB2") || text.starts_with("\xED\xB3"))) {
      bytes += static_cast<char>(((text[1] & 0x03) << 6) | (text[2] & 0x3F));
      text.remove_prefix(3);
    } else {
      bytes += text.front();
      text.remove_prefix(1);
    }
  }
  return bytes;
}

}  // namespace pysample::profile
