#include "pysample/cpython/line_table.hpp"

#include "fuzz.hpp"

void fuzz(std::string_view bytes) {
  using pysample::cpython::LineFormat;
  for (const auto format : {LineFormat::Lnotab, LineFormat::Linetable, LineFormat::Locations}) {
    const pysample::cpython::LineTable table(format, bytes, UINT32_MAX - 1);
    for (const std::uint32_t offset : {0U, 7U, 1000U, UINT32_MAX})
      static_cast<void>(table.line_at(offset));
  }
}
