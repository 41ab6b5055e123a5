#pragma once

#include <fmt/format.h>

#include <numeric>

#include "dom_js.hpp"
#include "flame_js.hpp"
#include "json.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/export/flame_graph.hpp"
#include "style_css.hpp"

namespace pysample::reporting {

// A page with more stacks than this would be large, and slow to draw.
inline constexpr std::size_t kMaxPageNodes = 50'000;

// The scripts build all that is seen from `data`, and set its strings only as text.
inline std::string html_page(const std::string& title, const Json& data,
                             std::initializer_list<std::string_view> scripts) {
  std::string page =
      fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{} - pysample</title>
<style>
{}</style>
</head>
<body>
<noscript>This page needs JavaScript. `pysample report` prints the same as text.</noscript>
<script id="data" type="application/json">{}</script>
<script>
{}{}{})",
                  profile::xml_text(title), assets::kStyleCss, profile::script_safe(data.dump()),
                  exporting::flame_search_script(), assets::kDomJs, assets::kFlameJs);
  for (const std::string_view script : scripts) page += script;
  return page + "</script>\n</body>\n</html>\n";
}

// The `Stacks` of flame.js.
inline Json stacks_json(const profile::Stacks& stacks) {
  Json result{{"parents", Json::array()}, {"frameOf", Json::array()}, {"frames", Json::array()}};
  for (const profile::StackNode& node : stacks.nodes) {
    result["parents"].push_back(node.parent);
    result["frameOf"].push_back(node.frame);
  }
  std::vector<profile::FrameId> left_to_right(stacks.frames.size());
  std::iota(left_to_right.begin(), left_to_right.end(), 0);
  std::ranges::stable_sort(
      left_to_right, exporting::precedes_in_flame_graph,
      [&](profile::FrameId id) -> const profile::Frame& { return stacks.frames[id]; });
  for (const profile::Frame& frame : stacks.frames) {
    result["frames"].push_back(
        {{"label", profile::printable(analysis::short_label(frame))},
         {"kind", analysis::kind_name(frame.is_note() ? profile::FrameKind::Marker : frame.kind)},
         {"file", profile::valid_utf8(frame.file)},
         {"line", frame.line},
         {"name", profile::printable(analysis::long_label(frame))},
         {"native", frame.is_native()}});
  }
  for (std::size_t place = 0; place < left_to_right.size(); ++place)
    result["frames"][left_to_right[place]]["order"] = place;
  return result;
}

}  // namespace pysample::reporting
