#include <algorithm>
#include <charconv>
#include <cmath>
#include <istream>

#include "pysample/import/collapsed.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::importing {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::RecordingError;

constexpr auto kNowhere = std::string_view::npos;
constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;
// A double holds every count up to this exactly.
constexpr double kMaxCount = 1e15;
// A file counts as collapsed stacks if at least half of this many first lines look like stacks.
constexpr int kLinesToRecognise = 20;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

// Gives the lines that are neither blank nor a comment. A line may end in LF, CR or CR LF.
class Lines {
 public:
  explicit Lines(std::istream& input) : input_(*input.rdbuf()) {}

  std::optional<std::string_view> next() {
    while (input_.sgetc() != EOF) {
      line_.clear();
      ++number_;
      int byte = 0;
      while ((byte = input_.sbumpc()) != EOF && byte != '\n' && byte != '\r') {
        if (line_.size() == kMaxLineBytes)
          throw RecordingError("a line is over the limit of 16 MiB");
        line_.push_back(static_cast<char>(byte));
      }
      if (byte == '\r' && input_.sgetc() == '\n') input_.sbumpc();
      std::string_view text = line_;
      if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
      text = trimmed(text);
      if (!text.empty() && text != "#" && !text.starts_with("# ")) return text;
    }
    return std::nullopt;
  }
  [[nodiscard]] std::size_t number() const { return number_; }

 private:
  std::streambuf& input_;
  std::string line_;
  std::size_t number_ = 0;
};

struct Counted {
  std::string_view stack;  // py-spy writes an empty one for a thread without frames.
  std::uint64_t samples;
};

std::optional<Counted> split_count(std::string_view line) {
  const std::size_t start = line.find_last_of(" \t") + 1;
  const double count = number_in<double>(line.substr(start)).value_or(-1);
  if (!(count >= 0 && count <= kMaxCount)) return std::nullopt;
  return Counted{trimmed(line.substr(0, start)), static_cast<std::uint64_t>(std::round(count))};
}

std::pair<std::string_view, std::optional<std::uint32_t>> split_line_number(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto line =
      colon == kNowhere ? std::nullopt : number_in<std::uint32_t>(text.substr(colon + 1));
  return {line ? text.substr(0, colon) : text, line};
}

Frame parse_frame(std::string_view text) {
  using std::string;
  if (text.size() > profile::kMaxNameBytes)
    throw RecordingError("a name is over the limit of 64 KiB");
  if (text.starts_with('{') && text.ends_with('}')) {
    return {FrameKind::Builtin, string("<").append(text.substr(1, text.size() - 2)).append(">")};
  }
  if (text.empty() || (text.starts_with('[') && text.ends_with(']'))) {
    return analysis::marker(text.empty() ? "[unknown]" : string(text));
  }
  if (const std::size_t open = text.find(" ("); open != kNowhere && text.ends_with(')')) {
    const string name(text.substr(0, open));
    const auto [place, line] = split_line_number(text.substr(open + 2, text.size() - open - 3));
    if (line || place.ends_with(".py"))
      return {FrameKind::Python, name, string(place), "", line.value_or(0)};
    return {name.starts_with("MPI_") ? FrameKind::Mpi : FrameKind::Native, name, "", string(place)};
  }
  // Tachyon and Austin write file:function:line.
  const auto [rest, line] = split_line_number(text);
  if (const std::size_t colon = rest.rfind(':');
      line && colon != kNowhere && rest.find_first_of(".<") < colon) {
    return {FrameKind::Python, string(rest.substr(colon + 1)), string(rest.substr(0, colon)), "",
            *line};
  }
  return {FrameKind::Native, string(text)};
}

profile::StackId parse_stack(std::string_view text, profile::StackTable& table) {
  profile::StackId stack = profile::kEmptyStack;
  std::size_t depth = 0;
  do {
    if (++depth > profile::kMaxStackDepth)
      throw RecordingError("a stack is over the limit of 100,000 frames");
    const std::string_view frame = text.substr(0, text.find(';'));
    stack = table.push(stack, table.intern(parse_frame(trimmed(frame))));
    text.remove_prefix(std::min(text.size(), frame.size() + 1));
  } while (!text.empty());
  return stack;
}

}  // namespace

bool looks_collapsed(std::istream& input) {
  Lines lines(input);
  int stacks_minus_others = 0;
  bool has_stack = false;
  for (int count = 0; count < kLinesToRecognise; ++count) {
    const auto line = lines.next();
    if (!line) break;
    const auto counted = split_count(*line);
    // A line of a script, such as `steps = 100`, also ends in a number, but is not a stack.
    const bool is_stack = counted && !counted->stack.ends_with('=');
    has_stack = has_stack || (is_stack && !counted->stack.empty());
    stacks_minus_others += is_stack ? 1 : -1;
  }
  return has_stack && stacks_minus_others >= 0;
}

CollapsedStacks read_collapsed(std::istream& input) {
  CollapsedStacks result;
  Lines lines(input);
  while (const auto line = lines.next()) {
    if (const auto counted = split_count(*line)) {
      result.tree.add(
          parse_stack(counted->stack, result.tree.table()),
          {static_cast<double>(counted->samples) * kCollapsedSampleSeconds, counted->samples});
    } else if (result.first_bad_line == 0) {
      result.first_bad_line = lines.number();
    }
  }
  return result;
}

}  // namespace pysample::importing
