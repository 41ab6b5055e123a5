#pragma once

#include <fmt/format.h>

#include "json.hpp"
#include "page_dom_js.hpp"
#include "page_flame_js.hpp"
#include "page_style_css.hpp"
#include "pysample/formats/labels.hpp"

namespace pysample::formats {

// The scripts build all that is seen from `data`, and set its strings only as text.
inline std::string html_page(const std::string& title, const Json& data,
                             std::initializer_list<std::string_view> scripts) {
  std::string page = fmt::format(R"(<!DOCTYPE html>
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
{}{})",
                                 xml_text(title), assets::kPageCss, script_safe(data),
                                 assets::kPageDomJs, assets::kPageFlameJs);
  for (const std::string_view script : scripts) page += script;
  return page + "</script>\n</body>\n</html>\n";
}

// As `parents` and `frames`, and each frame as an object.
inline Json stacks_json(const profile::Stacks& stacks) {
  Json result{{"parents", Json::array()}, {"frameOf", Json::array()}, {"frames", Json::array()}};
  for (const profile::StackNode& node : stacks.nodes) {
    result["parents"].push_back(node.parent);
    result["frameOf"].push_back(node.frame);
  }
  for (const profile::Frame& frame : stacks.frames) {
    result["frames"].push_back(
        {{"label", printable(short_label(frame))},
         {"kind", kind_name(frame.is_note() ? profile::FrameKind::Marker : frame.kind)},
         {"file", valid_utf8(frame.file)},
         {"line", frame.line}});
  }
  return result;
}

}  // namespace pysample::formats
