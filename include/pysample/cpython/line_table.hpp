#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// Which source line each instruction of a code object came from.
class LineTable {
 public:
  LineTable() = default;
  // Garbage gives wrong lines, and nothing worse.
  LineTable(LineFormat format, std::string_view bytes, std::uint32_t first_line);

  // An instruction that the compiler added has the line of the one before it.
  [[nodiscard]] std::uint32_t line_at(std::uint32_t byte_offset) const;

 private:
  struct Row {
    std::uint32_t from_offset;
    std::uint32_t line;
  };
  void add(std::uint32_t from_offset, std::uint32_t line);
  void decode_lnotab(std::string_view bytes);
  void decode_linetable(std::string_view bytes);
  void decode_locations(std::string_view bytes);

  std::uint32_t first_line_ = 0;
  std::vector<Row> rows_;
};

}  // namespace pysample::cpython
