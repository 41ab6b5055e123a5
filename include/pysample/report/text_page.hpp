// Text for a terminal or a batch log. All that it is given is made printable.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace pysample::reporting {

// At most `width` characters, with "..." for what is cut from the middle.
std::string shortened(std::string_view text, std::size_t width);

class TextPage {
 public:
  using Row = std::vector<std::string>;

  // Without a width, as for a pipe or a file, paragraphs are wrapped and names stay whole.
  explicit TextPage(std::optional<std::size_t> columns = std::nullopt, bool bold = false);

  void heading(std::string_view text);
  // Wrapped at spaces. `lead` begins the first line, and the others are indented as far.
  void paragraph(std::string_view text, std::string_view lead = "  ");
  // Adds one line, which is neither wrapped nor shortened.
  void line(std::string_view text);
  // The first row is the heading. Columns before `text_from` are aligned to the right, and the
  // others to the left. The last column, if aligned to the left, is shortened to fit. A row's entry
  // in `code`, if it has one, gets a line of its own beneath it.
  void table(const std::vector<Row>& rows, std::size_t text_from = SIZE_MAX,
             std::span<const std::string> code = {});

  // A name that fits a line of which `used` characters are taken.
  [[nodiscard]] std::string fitted(std::string_view name, std::size_t used) const;

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::size_t width_;  // Of paragraphs.
  std::size_t longest_line_;
  bool bold_;
  std::string text_;
};

}  // namespace pysample::reporting
