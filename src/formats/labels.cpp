#include "labels.hpp"

#include <fmt/format.h>

namespace pysample::formats {

using profile::FrameKind;

std::string display_name(const profile::Frame& frame) {
  const std::string& name = frame.name;
  if (frame.kind == FrameKind::Builtin && name.starts_with('<') && name.ends_with('>')) {
    return fmt::format("{{{}}}", name.substr(1, name.size() - 2));
  }
  return name;
}

std::string frame_label(const profile::Frame& frame) {
  if (frame.kind == FrameKind::Python) {
    return fmt::format("{} ({})", frame.name, source_location(frame));
  }
  if (frame.kind == FrameKind::Builtin || frame.library.empty()) return display_name(frame);
  return fmt::format("{} ({})", frame.name, frame.library);
}

std::string source_location(const profile::Frame& frame) {
  return frame.line == 0 ? frame.file : fmt::format("{}:{}", frame.file, frame.line);
}

}  // namespace pysample::formats
