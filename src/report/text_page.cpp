#include "pysample/report/text_page.hpp"

#include <algorithm>

#include "pysample/profile/text.hpp"

namespace pysample::reporting {
namespace {

// However little room is left, a text is not shortened to fewer characters than this.
constexpr std::size_t kShortestText = 16;
constexpr std::size_t kUsualWidth = 80;
constexpr std::size_t kWidestParagraph = 120;
// The name of a C++ template can fill a page.
constexpr std::size_t kLongestLine = 400;

bool begins_character(char byte) { return (byte & 0xC0) != 0x80; }
std::size_t length_of(std::string_view text) {
  return std::ranges::count_if(text, begins_character);
}

std::size_t offset_of(std::string_view text, std::size_t characters) {
  std::size_t at = 0;
  while (at < text.size() && (!begins_character(text[at]) || characters-- > 0)) ++at;
  return at;
}

}  // namespace

std::string shortened(std::string_view text, std::size_t width) {
  std::string safe = profile::printable(text);
  const std::size_t length = length_of(safe);
  width = std::max(width, kShortestText);
  if (length <= width) return safe;
  const std::size_t head = (width - 3) / 2;
  return safe.substr(0, offset_of(safe, head)) + "..." +
         safe.substr(offset_of(safe, length - (width - 3 - head)));
}

TextPage::TextPage(std::optional<std::size_t> columns, bool bold)
    : width_(std::min(columns.value_or(kUsualWidth), kWidestParagraph)),
      longest_line_(columns.value_or(kLongestLine)),
      bold_(bold) {}

// The function matters most, so a name loses the version of its library first, and then its end.
std::string TextPage::fitted(std::string_view name, std::size_t used) const {
  const std::size_t room = std::max(longest_line_ - std::min(longest_line_, used), kShortestText);
  std::string text = profile::printable(name);
  if (length_of(text) <= room) return text;
  const std::size_t library = text.rfind(" (");
  if (library != std::string::npos && text.find(".so", library) != std::string::npos)
    text = text.substr(0, text.find('.', library)) + ')';
  return length_of(text) <= room ? text : text.substr(0, offset_of(text, room - 3)) + "...";
}

void TextPage::heading(std::string_view text) {
  if (!text_.empty()) text_ += '\n';
  text_.append(bold_ ? "\033[1m" : "")
      .append(shortened(text, longest_line_))
      .append(bold_ ? "\033[0m\n" : "\n");
}

void TextPage::line(std::string_view text) {
  text_.append(profile::printable(text)).push_back('\n');
}

void TextPage::paragraph(std::string_view text, std::string_view lead) {
  const std::size_t room = width_ - lead.size();
  text_ += lead;
  for (std::size_t used = 0; !text.empty();) {
    const std::string_view raw = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), raw.size() + 1));
    const std::string word = shortened(raw, longest_line_ - lead.size());
    if (used > 0 && used + 1 + length_of(word) > room) {
      text_.append("\n").append(lead.size(), ' ');
      used = 0;
    }
    text_.append(used > 0 ? " " : "").append(word);
    used += (used > 0 ? 1 : 0) + length_of(word);
  }
  text_ += '\n';
}

void TextPage::table(const std::vector<Row>& rows, std::size_t text_from,
                     std::span<const std::string> code) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], length_of(profile::printable(row[column])));
  }
  std::size_t needed = 0;
  for (const std::size_t width : widths) needed += width + 2;
  const std::size_t gap = needed > width_ && text_from >= widths.size() ? 1 : 2;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line.append(gap, ' ');
      const std::string cell = profile::printable(row[column]);
      const std::size_t padding = widths[column] - length_of(cell);
      if (column < text_from) {
        line.append(padding, ' ').append(cell);
      } else if (column + 1 < row.size()) {
        line.append(cell).append(padding, ' ');
      } else {
        line += fitted(row[column], length_of(line));
      }
    }
    text_.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
    if (code.empty()) continue;
    const std::size_t indent = widths.front() + 2 * gap;
    if (!code.front().empty())
      text_.append(indent, ' ').append("| " + fitted(code.front(), indent + 2)).push_back('\n');
    code = code.subspan(1);
  }
}

}  // namespace pysample::reporting
