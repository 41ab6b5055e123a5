#include "pysample/import/collapsed.hpp"

#include <algorithm>
#include <cmath>
#include <istream>
#include <map>

#include "frame_text.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::importing {
namespace {

using profile::RecordingError;

constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;
// A file counts as collapsed stacks if at least half of this many first lines look like stacks.
constexpr int kLinesToRecognise = 20;
// This is for Austin's output whose header has been removed.
constexpr double kAustinDefaultIntervalMicros = 100;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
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
      if (text.starts_with("# ")) keep_setting(text.substr(2));
      if (!text.empty() && text != "#" && !text.starts_with("# ")) return text;
    }
    return std::nullopt;
  }
  [[nodiscard]] std::size_t number() const { return number_; }
  // The value of a comment such as `# mode: wall` among the lines so far, or an empty text.
  [[nodiscard]] std::string setting(const std::string& name) const { return settings_.at(name); }

 private:
  void keep_setting(std::string_view comment) {
    for (auto& [name, value] : settings_) {
      if (comment.starts_with(name + ':')) value = trimmed(comment.substr(name.size() + 1));
    }
  }

  std::map<std::string, std::string> settings_{{"austin", ""}, {"interval", ""}, {"mode", ""}};
  std::streambuf& input_;
  std::string line_;
  std::size_t number_ = 0;
};

struct Counted {
  std::string_view stack;  // py-spy writes an empty one for a thread without frames.
  double count;
};

// Whether the frame is `prefix` followed by an id, such as `P123`, `T0:7f2a` or `tid:123`.
bool is_id(std::string_view frame, std::string_view prefix) {
  return frame.starts_with(prefix) && frame.size() > prefix.size() &&
         frame.find_first_not_of("0123456789abcdef:", prefix.size()) == std::string_view::npos;
}

// Removes the outermost frame from `stack`, and returns it.
std::string_view take_frame(std::string_view& stack) {
  const std::string_view frame = stack.substr(0, stack.find(';'));
  stack.remove_prefix(std::min(stack.size(), frame.size() + 1));
  return trimmed(frame);
}

// Austin begins each stack with its process and its thread.
bool begins_like_austin(std::string_view line) {
  const std::string_view process = take_frame(line);
  return is_id(process, "P") && is_id(line.substr(0, line.find_first_of("; ")), "T");
}

std::optional<Counted> split_count(std::string_view line) {
  const std::size_t start = line.find_last_of(" \t") + 1;
  std::string_view number = line.substr(start);
  // Austin's full mode ends a line in the time, an idle flag and bytes, with commas between them.
  if (begins_like_austin(line)) number = number.substr(0, number.find(','));
  const double count = number_in<double>(number).value_or(-1);
  if (!(count >= 0 && count <= kMaxCount)) return std::nullopt;
  return Counted{trimmed(line.substr(0, start)), std::round(count)};
}

// FlameGraph's difffolded.pl ends each line in the counts of two runs. A name may end in a number
// too, so this holds only if every line has both.
bool has_two_counts(std::istream& input) {
  Lines lines(input);
  bool has_line = false;
  while (const auto line = lines.next()) {
    const auto last = split_count(*line);
    if (!last) continue;
    if (!split_count(last->stack)) return false;
    has_line = true;
  }
  return has_line;
}

profile::StackId parse_stack(std::string_view text, bool by_thread, profile::StackTable& table) {
  profile::StackId stack = profile::kEmptyStack;
  const auto push = [&](const profile::Frame& frame) {
    stack = table.push(stack, table.intern(frame));
  };
  const auto take_id = [&](const char* kind, std::string_view prefix) {
    const std::string_view id = take_frame(text).substr(prefix.size());
    if (by_thread) push(analysis::marker(kind + std::string(id)));
  };
  const std::size_t length = text.size();
  if (begins_like_austin(text)) {
    take_id("process ", "P");
    take_id("thread ", "T");
  } else if (is_id(text.substr(0, text.find(';')), "tid:")) {
    take_id("thread ", "tid:");
  }
  if (text.empty()) push(analysis::marker(length > 0 ? "[no Python frame]" : "[unknown]"));
  for (std::size_t depth = 1; !text.empty(); ++depth) {
    check_depth(depth);
    push(parse_frame(take_frame(text)));
  }
  return stack;
}

// Austin's counts are microseconds. A line may stand for many samples, if lines have been merged.
analysis::Weight austin_weight(double micros, const Lines& lines) {
  const double interval =
      number_in<std::uint32_t>(lines.setting("interval")).value_or(kAustinDefaultIntervalMicros);
  const double samples = std::max(1.0, std::round(micros / std::max(interval, 1.0)));
  return {micros / 1e6, micros > 0 ? static_cast<std::uint64_t>(samples) : 0};
}

void refuse_memory_profile(const Lines& lines) {
  if (!lines.setting("austin").empty() && lines.setting("mode") == "memory")
    throw RecordingError("it is Austin's profile of memory, not of time; run Austin without -m");
}

}  // namespace

bool looks_collapsed(std::istream& input) {
  Lines lines(input);
  int stacks_minus_others = 0;
  bool has_stack = false;
  for (int count = 0; count < kLinesToRecognise; ++count) {
    const auto line = lines.next();
    if (!line) break;
    refuse_memory_profile(lines);
    const auto counted = split_count(*line);
    // A line of a script, such as `steps = 100`, also ends in a number, but is not a stack.
    const bool is_stack = counted && !counted->stack.ends_with('=');
    has_stack = has_stack || (is_stack && !counted->stack.empty());
    stacks_minus_others += is_stack ? 1 : -1;
  }
  return has_stack && stacks_minus_others >= 0;
}

StackFile read_collapsed(std::istream& input, const StackOptions& options) {
  StackFile result{.has_two_counts = has_two_counts(input)};
  result.tree.lacks_times = !options.rate;
  Lines lines(input.seekg(0));
  while (const auto line = lines.next()) {
    std::optional<Counted> counted = split_count(*line);
    if (!counted) {
      if (result.first_bad_line == 0) result.first_bad_line = lines.number();
      continue;
    }
    if (result.has_two_counts)
      counted->stack = split_count(counted->stack).value_or(*counted).stack;
    const bool is_austin = !lines.setting("austin").empty() || begins_like_austin(*line);
    if (is_austin) result.tree.lacks_times = false;
    result.tree.add(parse_stack(counted->stack, options.by_thread, result.tree.table()),
                    is_austin ? austin_weight(counted->count, lines)
                              : analysis::weight_of_samples(counted->count, options.rate));
  }
  return result;
}

}  // namespace pysample::importing
