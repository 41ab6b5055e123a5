#include "pysample/export/speedscope.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/timelines.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

std::string json_frame(const profile::Frame& frame) {
  std::string json = R"({"name":)" + profile::json_string(analysis::display_name(frame));
  // speedscope colours by file, so a library stands in for a missing one.
  const std::string& file = frame.file.empty() ? frame.library : frame.file;
  if (!file.empty()) json += R"(,"file":)" + profile::json_string(file);
  if (!frame.file.empty() && frame.line != 0) json += fmt::format(R"(,"line":{})", frame.line);
  return json + "}";
}

template <typename Item, typename Format>
void write_list(const Sink& sink, const std::vector<Item>& items, Format format) {
  for (const Item& item : items) {
    if (&item != items.data()) sink(",");
    sink(format(item));
  }
}

void write_profile(const analysis::Timeline& timeline, const profile::Stacks& stacks,
                   bool lacks_times, const Sink& sink) {
  const auto amount = [&](profile::Micros time) {
    const double seconds = profile::in_seconds(time);
    return lacks_times ? fmt::to_string(analysis::samples_in(seconds)) : fmt::to_string(seconds);
  };
  profile::Micros end = timeline.start;
  for (const analysis::Span& span : timeline.spans) end += span.length;
  sink("\n");
  sink(fmt::format(
      R"({{"type":"sampled","name":{},"unit":"{}","startValue":{},"endValue":{},"samples":[)",
      profile::json_string(timeline.name), lacks_times ? "none" : "seconds", amount(timeline.start),
      amount(end)));
  write_list(sink, timeline.spans, [&](const analysis::Span& span) {
    return fmt::format("[{}]", fmt::join(stacks.outermost_first(span.stack), ","));
  });
  sink(R"(],"weights":[)");
  write_list(sink, timeline.spans, [&](const analysis::Span& span) { return amount(span.length); });
  sink("]}");
}

}  // namespace

bool write_speedscope(analysis::Profiles& profiles, const std::string& title, const Sink& sink) {
  profile::StackTable table;
  const profile::Stacks& stacks = table.stacks();
  bool has_begun = false;
  const auto add = [&](const analysis::Timeline& timeline, bool lacks_times = false) {
    if (timeline.spans.empty()) return;
    sink(std::exchange(has_begun, true)
             ? ","
             : R"({"$schema":"https://www.speedscope.app/file-format-schema.json","profiles":[)");
    write_profile(timeline, stacks, lacks_times, sink);
  };
  analysis::scan_in_order(profiles, [&](analysis::Scan& scan) {
    scan.add(analysis::collect_timelines(scan, scan.view(), table, add));
  });
  analysis::for_each_other(profiles, [&](const analysis::CallTree& tree, const std::string& label) {
    add({.name = fmt::format("{} ({}not in time order)", label,
                             tree.estimated ? "estimated from caller edges; " : ""),
         .spans = analysis::spans_of(tree, table)},
        tree.lacks_times);
  });
  if (!has_begun) return false;
  sink("],\n");
  sink(R"("shared":{"frames":[)");
  write_list(sink, stacks.frames, json_frame);
  sink(fmt::format(R"(]}},"name":{},"activeProfileIndex":0,"exporter":"pysample@{}"}})",
                   profile::json_string(title), PYSAMPLE_VERSION));
  sink("\n");
  return true;
}

}  // namespace pysample::exporting
