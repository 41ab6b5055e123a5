#include "pysample/formats/speedscope.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pysample/formats/labels.hpp"
#include "pysample/formats/text.hpp"

namespace pysample::formats {
namespace {

std::string json_frame(const profile::Frame& frame) {
  std::string json = R"({"name":)" + json_string(display_name(frame));
  // speedscope colours by file, so a library stands in for a missing one.
  const std::string& file = frame.file.empty() ? frame.library : frame.file;
  if (!file.empty()) json += R"(,"file":)" + json_string(file);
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

}  // namespace

SpeedscopeWriter::SpeedscopeWriter(const profile::Stacks& stacks, Sink sink)
    : stacks_(stacks), sink_(std::move(sink)) {}

void SpeedscopeWriter::add(const analysis::Timeline& timeline) {
  sink_(empty_ ? R"({"$schema":"https://www.speedscope.app/file-format-schema.json","profiles":[)"
               : ",");
  empty_ = false;
  profile::Micros end = timeline.start;
  for (const analysis::Span& span : timeline.spans) end += span.length;
  sink_("\n");
  sink_(fmt::format(
      R"({{"type":"sampled","name":{},"unit":"seconds","startValue":{},"endValue":{},"samples":[)",
      json_string(timeline.name), profile::in_seconds(timeline.start), profile::in_seconds(end)));
  write_list(sink_, timeline.spans, [&](const analysis::Span& span) {
    return fmt::format("[{}]", fmt::join(stacks_.outermost_first(span.stack), ","));
  });
  sink_(R"(],"weights":[)");
  write_list(sink_, timeline.spans, [](const analysis::Span& span) {
    return fmt::to_string(profile::in_seconds(span.length));
  });
  sink_("]}");
}

void SpeedscopeWriter::finish(const std::string& title) {
  sink_("],\n");
  sink_(R"("shared":{"frames":[)");
  write_list(sink_, stacks_.frames, json_frame);
  sink_(fmt::format(R"(]}},"name":{},"activeProfileIndex":0,"exporter":"pysample@{}"}})",
                    json_string(title), PYSAMPLE_VERSION));
  sink_("\n");
}

}  // namespace pysample::formats
