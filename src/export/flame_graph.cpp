#include "pysample/export/flame_graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "flame_graph_css.hpp"
#include "flame_svg_css.hpp"
#include "flame_svg_js.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/export/stacks_json.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

using analysis::CallTree;
using analysis::Weight;
using profile::Frame;
using profile::FrameKind;
using profile::StackId;

// A browser stays responsive with up to this many boxes and rows. The script draws only the boxes
// that are wide enough to see, so it can have more of them.
constexpr std::size_t kMaxBoxes = 100'000;
constexpr std::size_t kMaxBoxesInPicture = 20'000;
constexpr std::uint32_t kMaxRows = 4'000;

constexpr std::uint32_t kRowHeight = 20;
constexpr std::uint32_t kHeaderHeight = 100;
constexpr std::uint32_t kFooterHeight = 20;
constexpr unsigned kShades = 4;
// In percent of the picture's width.
constexpr double kNarrowestText = 2;
constexpr double kNarrowestBox = 0.02;

constexpr const char* kEstimateNote =
    " · stacks are estimated: a pstats file holds only caller edges";

struct Style {
  const char* css_class;
  const char* legend;
};
// In the order of FrameKind.
constexpr std::array kStyles{Style{"python", "Python"}, Style{"native", "Native"},
                             Style{"mpi", "MPI"}, Style{"builtin", "Built-in"},
                             Style{"note", "Group or note"}};

struct Box {
  StackId node = profile::kEmptyStack;
  std::uint32_t row = 0;
  double start = 0;  // Seconds from the left edge.
};

void keep_widest(std::vector<Box>& boxes, const std::vector<Weight>& totals, std::size_t count) {
  if (boxes.size() <= count) return;
  // Stable, so that a caller is kept before a callee of the same width.
  std::ranges::stable_sort(boxes, std::greater(),
                           [&](const Box& box) { return totals[box.node].seconds; });
  boxes.resize(count);
}

// Places the boxes, and returns them row by row. If there are too many, only the widest are kept.
std::vector<Box> lay_out(const CallTree& tree, const std::vector<Weight>& totals) {
  std::vector<Box> boxes(tree.size());
  analysis::Children children(tree.stacks());
  for (StackId parent = 0; parent < tree.size(); ++parent) {
    std::ranges::sort(children[parent], precedes_in_flame_graph,
                      [&](StackId node) -> const Frame& { return tree.frame(node); });
    double start = boxes[parent].start;
    for (const StackId node : children[parent]) {
      boxes[node] = {node, boxes[parent].row + 1, start};
      start += totals[node].seconds;
    }
  }
  std::erase_if(boxes,
                [&](const Box& box) { return box.row >= kMaxRows || totals[box.node].empty(); });
  keep_widest(boxes, totals, kMaxBoxes);
  std::ranges::sort(boxes, {}, [](const Box& box) { return std::pair(box.row, box.start); });
  return boxes;
}

std::string duration_text(double seconds) {
  if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
  // From here on, three digits of milliseconds would round to 1000.
  constexpr double kRoundsToOneSecond = 0.9995;
  if (seconds >= kRoundsToOneSecond) return fmt::format("{:.2f} s", seconds);
  return fmt::format("{:.3g} ms", seconds * 1e3);
}

std::string weight_text(const Weight& weight, const analysis::CallTree& tree) {
  if (tree.is_in_bytes) return analysis::bytes_text(weight.seconds);
  if (tree.estimated) return "about " + duration_text(weight.seconds);
  if (tree.has_uneven_samples) return duration_text(weight.seconds);
  return fmt::format("{}{} sample{}", tree.lacks_times ? "" : duration_text(weight.seconds) + ", ",
                     weight.samples, weight.samples == 1 ? "" : "s");
}

// The shade is a hash of the name, so that neighbours differ and a function looks the same
// everywhere.
unsigned shade_of(const Frame& frame) {
  return std::accumulate(frame.name.begin(), frame.name.end(), 0U,
                         [](unsigned sum, unsigned char byte) { return sum * 33 + byte; }) %
         kShades;
}

const Style& style_of(const Frame& frame) {
  return kStyles.at(static_cast<std::size_t>(
      frame.is_note() || frame.kind == FrameKind::Task ? FrameKind::Marker : frame.kind));
}

void write_header(const std::string& title, const std::string& summary, bool estimated,
                  const Sink& sink) {
  sink(fmt::format(
      R"(<svg id="header" x="1%" width="98%" height="{}">
<text id="heading" y="30">{}</text>
<text id="summary" y="52">{}{}</text>
)",
      kHeaderHeight, profile::xml_text(title), profile::xml_text(summary),
      estimated ? fmt::format(R"(<tspan id="estimate">{}</tspan>)", kEstimateNote) : ""));
  // The legend's measures, in pixels. The width of a character is an estimate.
  constexpr std::size_t kTextOffset = 20;
  constexpr std::size_t kKeyWidthWithoutText = 42;
  constexpr std::size_t kCharacterWidth = 7;
  std::size_t left = 0;
  for (const Style& style : kStyles) {
    sink(fmt::format(R"(<g class="key {}"><rect x="{}" y="72" width="14" height="14" rx="3"/>)"
                     R"(<text x="{}" y="84">{}</text></g>)"
                     "\n",
                     style.css_class, left, left + kTextOffset, style.legend));
    left += kKeyWidthWithoutText + kCharacterWidth * std::strlen(style.legend);
  }
  sink("</svg>\n");
}

void write_box(const Box& box, const Frame& frame, const Weight& weight, const Weight& whole,
               const analysis::CallTree& tree, const Sink& sink) {
  const auto percent = [&](double seconds) {
    return whole.seconds > 0 ? 100 * seconds / whole.seconds : 0;
  };
  const double width = percent(weight.seconds);
  if (width < kNarrowestBox && box.row > 0) return;
  sink(fmt::format(
      R"(<svg class="frame {} shade{}{}" x="{:.7f}%" y="{}" width="{:.7f}%" height="{}">)"
      "<title>{}\n{}, {:.2f}%</title>"
      R"(<rect width="100%" height="100%" rx="3"/><text x="5" y="14">{}</text></svg>)"
      "\n",
      style_of(frame).css_class, shade_of(frame), width < kNarrowestText ? " narrow" : "",
      percent(box.start), box.row * kRowHeight, width, kRowHeight,
      profile::xml_text(analysis::long_label(frame)), weight_text(weight, tree), width,
      profile::xml_text(analysis::short_label(frame))));
}

// The `data` of flame_svg.js. The boxes are in the order of their rows, so callers come first.
std::string script_data(const CallTree& tree, const std::vector<Weight>& totals,
                        const std::vector<Box>& boxes, const FlameGraphHeading& heading,
                        const std::string& summary) {
  profile::StackTable kept;
  std::vector<StackId> places(tree.size(), profile::kEmptyStack);
  std::vector<double> seconds{0};
  std::vector<std::uint64_t> samples{0};
  for (const Box& box : std::span(boxes).subspan(1)) {
    places[box.node] =
        kept.push(places[tree.stacks().nodes[box.node].parent], kept.intern(tree.frame(box.node)));
  }
  seconds.resize(kept.stacks().nodes.size());
  samples.resize(seconds.size());
  // A frame that is left out counts for its caller.
  for (StackId node = 1; node < tree.size(); ++node) {
    if (totals[node].empty()) continue;
    if (places[node] == profile::kEmptyStack)
      places[node] = places[tree.stacks().nodes[node].parent];
    seconds[places[node]] += tree.self(node).seconds;
    samples[places[node]] += tree.self(node).samples;
  }
  return fmt::format(
      R"({{"title":{},"summary":{},"hasTimes":{},"hasSamples":{},"isBytes":{},"stacks":{},"seconds":[{:.6g}],)"
      R"("samples":[{}]}})",
      profile::json_string(profile::printable(heading.title)),
      profile::json_string(profile::printable(summary + (tree.estimated ? kEstimateNote : ""))),
      !tree.lacks_times, tree.samples_measure_time(), tree.is_in_bytes,
      stacks_json(kept.stacks(), heading.own), fmt::join(seconds, ","), fmt::join(samples, ","));
}

}  // namespace

std::string_view flame_graph_style() { return assets::kFlameGraphCss; }

void write_flame_graph(const CallTree& tree, const FlameGraphHeading& heading, const Sink& sink) {
  const std::vector<Weight> totals = tree.totals();
  const Weight& whole = totals[profile::kEmptyStack];
  std::vector<Box> boxes = lay_out(tree, totals);
  const std::uint32_t graph_height = (boxes.back().row + 1) * kRowHeight;

  std::string summary = fmt::format("{} · {}", weight_text(whole, tree), heading.view);
  const auto left_out =
      std::ssize(totals) - std::ranges::count_if(totals, &Weight::empty) - std::ssize(boxes);
  if (left_out > 0) summary += fmt::format(" · {} narrow or deep frames are not drawn", left_out);

  sink(fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{}">
<title>{} - pysample</title>
<style><![CDATA[
{}{}]]></style>
<metadata id="data">{}</metadata>
<g id="picture">
<rect id="background" width="100%" height="100%"/>
)",
                   kHeaderHeight + graph_height + kFooterHeight, profile::xml_text(heading.title),
                   assets::kFlameGraphCss, assets::kFlameSvgCss,
                   profile::xml_text(script_data(tree, totals, boxes, heading, summary))));
  write_header(heading.title, summary, tree.estimated, sink);
  sink(fmt::format("<svg id=\"frames\" x=\"1%\" y=\"{}\" width=\"98%\" height=\"{}\">\n",
                   kHeaderHeight, graph_height));
  const Frame all = analysis::marker("all");
  keep_widest(boxes, totals, kMaxBoxesInPicture);
  for (const Box& box : boxes) {
    write_box(box, box.node == profile::kEmptyStack ? all : tree.frame(box.node), totals[box.node],
              whole, tree, sink);
  }
  sink(fmt::format("</svg>\n</g>\n<script><![CDATA[\n{}]]></script>\n</svg>\n",
                   assets::kFlameSvgJs));
}

}  // namespace pysample::exporting
