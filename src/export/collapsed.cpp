#include "pysample/export/collapsed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pysample/analysis/labels.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

using profile::StackId;

// The format has no escapes of its own, so the separator is spelt like any other unsafe byte.
profile::Frame as_field(const profile::Frame& frame) {
  std::string field;
  for (const char character : profile::printable(analysis::frame_label(frame))) {
    field += character == ';' ? std::string_view("\\x3b") : std::string_view(&character, 1);
  }
  return analysis::marker(std::move(field));
}

}  // namespace

void write_collapsed(const analysis::CallTree& tree, const Sink& sink) {
  // Frames that print alike, such as two lines of a native function, must share an output line.
  analysis::CallTree fields;
  fields.add(tree, as_field);
  analysis::Children children(fields.stacks());
  for (StackId parent = 0; parent < fields.size(); ++parent) {
    std::ranges::sort(children[parent], {},
                      [&](StackId node) -> const std::string& { return fields.frame(node).name; });
  }

  std::string path;
  const auto enter = [&](StackId node) {
    path += fields.frame(node).name;
    const analysis::Weight self = fields.self(node);
    const auto count = tree.samples_measure_time()
                           ? self.samples
                           : static_cast<std::uint64_t>(std::round(self.seconds * 1e6));
    if (count > 0) sink(fmt::format("{} {}\n", path, count));
    path += ';';
    return true;
  };
  const auto leave = [&](StackId node) {
    path.resize(path.size() - fields.frame(node).name.size() - 1);
  };
  analysis::walk(children, enter, leave);
}

}  // namespace pysample::exporting
