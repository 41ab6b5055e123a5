#include "pysample/cpython/line_table.hpp"

#include <algorithm>

namespace pysample::cpython {
namespace {

// Lines and offsets are unsigned, so that garbage wraps instead of overflowing.
std::uint32_t signed_step(char byte) {
  return static_cast<std::uint32_t>(static_cast<std::int8_t>(byte));
}

// Six bits a byte, least significant first; the lowest bit of the result is the sign.
std::uint32_t signed_varint(std::string_view bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= (static_cast<std::uint32_t>(bytes[i]) & 63U) << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return (value & 1U) != 0 ? 0 - (value >> 1) : value >> 1;
}

}  // namespace

LineTable::LineTable(LineFormat format, std::string_view bytes, std::uint32_t first_line)
    : first_line_(first_line) {
  if (format == LineFormat::Lnotab) decode_lnotab(bytes);
  if (format == LineFormat::Linetable) decode_linetable(bytes);
  if (format == LineFormat::Locations) decode_locations(bytes);
  rows_.shrink_to_fit();
}

void LineTable::add(std::uint32_t from_offset, std::uint32_t line) {
  // A module's first instruction is on line 0.
  if (line != 0 && (rows_.empty() || rows_.back().line != line))
    rows_.push_back({from_offset, line});
}

void LineTable::decode_lnotab(std::string_view bytes) {
  std::uint32_t offset = 0;
  std::uint32_t line = first_line_;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    offset += static_cast<std::uint8_t>(bytes[at]);
    line += signed_step(bytes[at + 1]);
    add(offset, line);
  }
}

void LineTable::decode_linetable(std::string_view bytes) {
  constexpr std::int8_t kNoLine = -128;
  std::uint32_t offset = 0;
  std::uint32_t line = first_line_;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const auto length = static_cast<std::uint8_t>(bytes[at]);
    if (static_cast<std::int8_t>(bytes[at + 1]) != kNoLine) {
      line += signed_step(bytes[at + 1]);
      if (length > 0) add(offset, line);
    }
    offset += length;
  }
}

// Only an entry's first byte has the top bit set. It holds the entry's form and how many
// two-byte instructions it covers.
void LineTable::decode_locations(std::string_view bytes) {
  constexpr unsigned kOneLine = 10;    // Forms 10 to 12 add 0 to 2 lines; lower forms add none.
  constexpr unsigned kNoColumns = 13;  // Forms 13 and 14 give their line step as a varint.
  constexpr unsigned kNoLocation = 15;
  std::uint32_t offset = 0;
  std::uint32_t line = first_line_;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const auto head = static_cast<std::uint8_t>(bytes[at]);
    if (head < 0x80) continue;
    const unsigned form = head >> 3U & 15U;
    if (form != kNoLocation) {
      if (form >= kNoColumns) {
        line += signed_varint(bytes.substr(at + 1));
      } else if (form >= kOneLine) {
        line += form - kOneLine;
      }
      add(offset, line);
    }
    offset += 2 * ((head & 7U) + 1);
  }
}

std::uint32_t LineTable::line_at(std::uint32_t byte_offset) const {
  const auto after = std::partition_point(
      rows_.begin(), rows_.end(), [=](const Row& row) { return row.from_offset <= byte_offset; });
  return after == rows_.begin() ? first_line_ : after[-1].line;
}

}  // namespace pysample::cpython
