// Text for a terminal or a batch log. All that it is given is made printable.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pysample::reporting {

// At most `width` characters, with "..." for what is cut from the middle.
std::string shortened(std::string_view text, std::size_t width);

class TextPage {
 public:
  using Row = std::vector<std::string>;

  explicit TextPage(std::size_t width = 80, bool bold = false) : width_(width), bold_(bold) {}

  void heading(std::string_view text);
  // Wrapped at spaces. `lead` begins the first line, and the others are indented as far.
  void paragraph(std::string_view text, std::string_view lead = "  ");
  // One line, as long as it is.
  void line(std::string_view text);
  // The first row is the head. Columns are set to the right, but those from `text_from` on to the
  // left; the last of those is shortened to fit.
  void table(const std::vector<Row>& rows, std::size_t text_from = SIZE_MAX);

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::size_t width_;
  bool bold_;
  std::string text_;
};

}  // namespace pysample::reporting
