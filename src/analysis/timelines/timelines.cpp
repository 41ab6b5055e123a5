#include "pysample/analysis/timelines.hpp"

#include <fmt/format.h>

#include <utility>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {
namespace {

using profile::Micros;
using profile::StackId;

void append_span(std::vector<Span>& spans, const Span& next) {
  if (spans.empty() || spans.back().stack != next.stack || next.gap > Micros{})
    spans.push_back({next.stack, {}, next.gap});
  spans.back().length += next.length;
}

class TimelineCollector final : public Accumulator {
 public:
  TimelineCollector(Scan& scan, const View& shown_as, profile::StackTable& table,
                    std::function<void(const Timeline&)> visit)
      : scan_(scan), mapper_(scan.reader().stacks(), table, shown_as), visit_(std::move(visit)) {}

  void add_tick(const profile::Tick& tick, Micros time) override {
    threads_.resize(scan_.reader().threads().size());
    for (const profile::Sample& sample : tick.samples) {
      if (!scan_.keeps(sample)) continue;
      auto& [start, end, spans] = threads_[sample.thread];
      if (spans.empty()) start = std::max(time - tick.weight, Micros{});
      const Micros gap = time - tick.weight - std::exchange(end, time);
      append_span(spans, {sample.stack, tick.weight, spans.empty() ? Micros{} : gap});
    }
  }

  void finish() override {
    const profile::RecordingReader& reader = scan_.reader();
    const std::vector<std::string> labels = thread_labels(reader.threads());
    for (profile::ThreadId thread = 0; thread < threads_.size(); ++thread) {
      const RecordedThread recorded = std::move(threads_[thread]);
      if (recorded.spans.empty() || !scan_.view().keeps(reader.threads()[thread])) continue;
      const auto process = process_label(reader, thread);
      Timeline timeline{.start = recorded.start,
                        .thread = (process ? *process + ", " : "") + labels[thread]};
      timeline.is_main = scan_.is_main_thread(thread);
      timeline.name = fmt::format("{}, {}", scan_.context().label, timeline.thread);
      for (const Span& span : recorded.spans)
        append_span(timeline.spans,
                    {mapper_.copy(span.stack, profile::kEmptyStack), span.length, span.gap});
      visit_(timeline);
    }
  }

 private:
  struct RecordedThread {
    Micros start{}, end{};
    std::vector<Span> spans;  // With the recording's own stacks.
  };

  Scan& scan_;
  StackMapper mapper_;
  std::function<void(const Timeline&)> visit_;
  std::vector<RecordedThread> threads_;
};

}  // namespace

std::unique_ptr<Accumulator> collect_timelines(Scan& scan, const View& shown_as,
                                               profile::StackTable& table,
                                               std::function<void(const Timeline&)> visit) {
  return std::make_unique<TimelineCollector>(scan, shown_as, table, std::move(visit));
}

std::vector<Span> spans_of(const CallTree& tree, profile::StackTable& table) {
  StackMapper mapper(tree.stacks(), table, [](const profile::Frame& frame) { return frame; });
  std::vector<Span> spans;
  const auto enter = [&](StackId node) {
    const auto length =
        std::chrono::round<Micros>(std::chrono::duration<double>(tree.self(node).seconds));
    if (length > Micros{}) spans.push_back({mapper.copy(node, profile::kEmptyStack), length});
    return true;
  };
  walk(Children(tree.stacks()), enter, [](StackId) {});
  return spans;
}

}  // namespace pysample::analysis
