#include "pysample/formats/labels.hpp"

#include <fmt/format.h>

namespace pysample::formats {

using profile::FrameKind;

std::string display_name(const profile::Frame& frame) {
  const std::string& name = frame.name;
  if (frame.kind == FrameKind::Task) return fmt::format("[task {}]", name);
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

std::string short_label(const profile::Frame& frame) {
  if (!frame.library.empty() && frame.name.starts_with(frame.library)) return frame.name;
  if (frame.file.empty()) return frame_label(frame);
  const std::string location = source_location(frame);
  return fmt::format("{} ({})", frame.name, location.substr(location.rfind('/') + 1));
}

std::string short_label(const analysis::FunctionKey& function) {
  if (function.file == analysis::kNoFile) return display_name({FrameKind::Builtin, function.name});
  if (function.name.starts_with(function.file)) return function.name;
  return short_label({FrameKind::Python, function.name, function.file, "", function.line});
}

const char* kind_name(FrameKind kind) {
  constexpr std::array kNames{"python", "native", "mpi", "builtin", "note", "task"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const char* state_name(profile::ThreadState state) {
  constexpr std::array kNames{"running", "waiting for a CPU", "sleeping", "in disk wait",
                              "stopped"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string source_location(const profile::Frame& frame) {
  return frame.line == 0 ? frame.file : fmt::format("{}:{}", frame.file, frame.line);
}

}  // namespace pysample::formats
