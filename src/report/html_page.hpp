#pragma once

#include <fmt/format.h>

#include "json.hpp"
#include "pysample/export/flame_graph.hpp"
#include "pysample/export/stacks_json.hpp"
#include "style_css.hpp"

namespace pysample::reporting {

// A page with more stacks than this would be large, and slow to draw.
inline constexpr std::size_t kMaxPageNodes = 50'000;

// The script builds all that is seen from `data`, and sets its strings only as text.
inline std::string html_page(const std::string& title, const Json& data, std::string_view script) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{} - pysample</title>
<style>
{}{}</style>
</head>
<body>
<noscript>This page needs JavaScript. `pysample report` prints the same as text.</noscript>
<script id="data" type="application/json">{}</script>
<script>
{}</script>
</body>
</html>
)",
                     profile::xml_text(title), exporting::flame_graph_style(), assets::kStyleCss,
                     profile::script_safe(data.dump()), script);
}

}  // namespace pysample::reporting
