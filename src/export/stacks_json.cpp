#include "pysample/export/stacks_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "pysample/analysis/labels.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

// Frames of one label and file get one number. The numbers rise from left to right.
std::vector<std::size_t> number_frames(const std::vector<profile::Frame>& frames) {
  std::vector<std::size_t> left_to_right(frames.size()), numbers(frames.size());
  std::iota(left_to_right.begin(), left_to_right.end(), 0);
  std::ranges::stable_sort(left_to_right, precedes_in_flame_graph,
                           [&](std::size_t id) -> const profile::Frame& { return frames[id]; });
  std::map<std::pair<std::string, std::string_view>, std::size_t> known;
  for (const std::size_t id : left_to_right) {
    numbers[id] =
        known.try_emplace({analysis::short_label(frames[id]), frames[id].file}, known.size())
            .first->second;
  }
  return numbers;
}

std::string printable_json(std::string_view text) {
  return profile::json_string(profile::printable(text));
}

}  // namespace

bool precedes_in_flame_graph(const profile::Frame& left, const profile::Frame& right) {
  if (const int order = ::strverscmp(left.name.c_str(), right.name.c_str())) return order < 0;
  return std::tie(left.file, left.line, left.library) <
         std::tie(right.file, right.line, right.library);
}

std::string stacks_json(const profile::Stacks& stacks, const analysis::OwnPackages& own) {
  const std::vector<std::size_t> numbers = number_frames(stacks.frames);
  std::vector<std::string> frames;
  frames.reserve(stacks.frames.size());
  for (const profile::Frame& frame : stacks.frames) {
    frames.push_back(fmt::format(
        R"({{"id":{},"label":{},"name":{},"library":{},"kind":"{}","native":{},"user":{}}})",
        numbers[frames.size()], printable_json(analysis::short_label(frame)),
        printable_json(analysis::long_label(frame)), printable_json(frame.library),
        analysis::kind_name(frame.is_note() ? profile::FrameKind::Marker : frame.kind),
        frame.is_native(), analysis::is_user_code(frame, own)));
  }
  std::vector<std::uint32_t> parents, frame_of;
  for (const profile::StackNode& node : stacks.nodes) {
    parents.push_back(node.parent);
    frame_of.push_back(node.frame);
  }
  return fmt::format(R"({{"frames":[{}],"parents":[{}],"frameOf":[{}],"hotspotOf":[{}]}})",
                     fmt::join(frames, ","), fmt::join(parents, ","), fmt::join(frame_of, ","),
                     fmt::join(analysis::familiar_parts(stacks), ","));
}

}  // namespace pysample::exporting
