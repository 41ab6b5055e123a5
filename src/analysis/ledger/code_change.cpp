#include <fmt/format.h>

#include "pysample/analysis/what_if.hpp"

namespace pysample::analysis {
namespace {

// Whether `end` is all of `text`, or its last part after one of the separators.
bool ends_with_part(std::string_view text, std::string_view end, std::string_view separators) {
  return text.ends_with(end) &&
         (text.size() == end.size() ||
          separators.find(text[text.size() - end.size() - 1]) != std::string_view::npos);
}

}  // namespace

bool CodeChange::names(const profile::Frame& frame) const {
  std::string_view function = frame.name;
  if (frame.kind == profile::FrameKind::Builtin) {
    if (function.starts_with(fmt::format("<method '{}' ", name))) return true;
    if (function.ends_with('>') && function != name) function.remove_suffix(1);
  }
  if (ends_with_part(function, name, ".: ")) return true;
  std::string_view place = name;
  if (place.starts_with("./")) place.remove_prefix(2);
  return !frame.file.empty() &&
         ends_with_part(fmt::format("{}:{}", frame.file, frame.line), place, "/");
}

}  // namespace pysample::analysis
