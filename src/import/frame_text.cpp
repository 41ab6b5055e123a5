#include "frame_text.hpp"

#include "pysample/analysis/call_tree.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::importing {
namespace {

using profile::Frame;
using profile::FrameKind;

std::pair<std::string_view, std::optional<std::uint32_t>> split_line_number(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto line = colon == std::string_view::npos
                        ? std::nullopt
                        : number_in<std::uint32_t>(text.substr(colon + 1));
  return {line ? text.substr(0, colon) : text, line};
}

}  // namespace

Frame native_frame(std::string_view name, std::string_view library) {
  return {name.starts_with("MPI_") ? FrameKind::Mpi : FrameKind::Native, std::string(name), "",
          std::string(library)};
}

Frame parse_frame(std::string_view text) {
  using std::string;
  if (text.starts_with('{') && text.ends_with('}')) {
    return {FrameKind::Builtin, string("<").append(text.substr(1, text.size() - 2)).append(">")};
  }
  // py-spy begins a stack with its process and its thread, if it is asked to.
  if ((text.starts_with('[') && text.ends_with(']')) || text.starts_with("thread (") ||
      (text.starts_with("process ") && text.find(":\"") != string::npos))
    return analysis::marker(string(text));
  if (text.empty() || text == ":INVALID:") return analysis::marker("[unknown]");
  if (text == ":GC:") return analysis::marker("[garbage collection]");
  if (const std::size_t open = text.find(" ("); open != string::npos && text.ends_with(')')) {
    const string name(text.substr(0, open));
    const auto [place, line] = split_line_number(text.substr(open + 2, text.size() - open - 3));
    if (line || place.ends_with(".py"))
      return {FrameKind::Python, name, string(place), "", line.value_or(0)};
    return native_frame(name, place);
  }
  // Tachyon and Austin write file:function:line.
  const auto [rest, line] = split_line_number(text);
  if (const std::size_t colon = rest.rfind(':');
      line && colon != string::npos && rest.find_first_of("./<") < colon) {
    return {FrameKind::Python, string(rest.substr(colon + 1)), string(rest.substr(0, colon)), "",
            *line};
  }
  return {FrameKind::Native, string(text)};
}

void check_depth(std::size_t depth) {
  if (depth > profile::kMaxStackDepth)
    throw profile::RecordingError("a stack is over the limit of 100,000 frames");
}

}  // namespace pysample::importing
