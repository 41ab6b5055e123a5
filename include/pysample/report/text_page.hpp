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
  // Adds one line, which is neither wrapped nor shortened.
  void line(std::string_view text);
  // The first row is the heading. Columns before `text_from` are aligned to the right, and the
  // others to the left. The last column, if aligned to the left, is shortened to fit.
  void table(const std::vector<Row>& rows, std::size_t text_from = SIZE_MAX);

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::size_t width_;
  bool bold_;
  std::string text_;
};

}  // namespace pysample::reporting
