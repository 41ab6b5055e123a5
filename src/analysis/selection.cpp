#include "pysample/analysis/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <utility>
#include "pysample/analysis/stack_copier.hpp"

namespace pysample::analysis {
namespace {

using profile::Micros;
using profile::RecordingReader;
using profile::StackId;
using profile::ThreadId;

// The kernel's id is added only where needed, so that the same thread of each rank merges.
std::vector<std::string> thread_labels(const std::vector<profile::Thread>& threads) {
  std::map<std::pair<profile::ProcessId, std::string_view>, int> uses;
  for (const profile::Thread& thread : threads) ++uses[{thread.process, thread.name}];
  std::vector<std::string> labels;
  labels.reserve(threads.size());
  for (const profile::Thread& thread : threads) {
    if (thread.name.empty()) {
      labels.push_back(fmt::format("thread {}", thread.tid));
    } else if (uses[{thread.process, thread.name}] > 1) {
      labels.push_back(fmt::format("thread {} [{}]", thread.name, thread.tid));
    } else {
      labels.push_back("thread " + thread.name);
    }
  }
  return labels;
}

std::optional<std::string> process_label(const RecordingReader& reader, ThreadId thread) {
  if (reader.processes().size() < 2) return std::nullopt;
  return fmt::format("process {}", reader.processes()[reader.threads()[thread].process].pid);
}

}  // namespace

void SampleFilter::catch_up() {
  while (marks_.size() < stacks_.nodes.size()) {
    const profile::StackNode& node = stacks_.nodes[marks_.size()];
    const profile::Frame& frame = stacks_.frames[node.frame];
    Marks marks = marks_[node.parent];
    // A rank may wait in MPI_Finalize after its last Python frame.
    if (frame.kind == profile::FrameKind::Python || frame.kind == profile::FrameKind::Mpi)
      marks.has_python = true;
    if (frame.kind == profile::FrameKind::Task && std::ranges::count(view_.tasks, frame.name) > 0)
      marks.in_task = true;
    marks_.push_back(marks);
  }
}

void StackTally::add(const profile::Tick& tick) {
  const bool tells_threads_apart = view_.by_thread || !view_.threads.empty();
  first_by_stack_.resize(reader_.stacks().nodes.size());
  for (const profile::Sample& sample : tick.samples) {
    if (!filter_.keeps(sample)) continue;
    const ThreadId thread = tells_threads_apart ? sample.thread : 0;
    std::uint32_t& first = first_by_stack_[sample.stack];
    std::uint32_t index = first;
    while (index != 0 && sums_[index].thread != thread) index = sums_[index].next;
    if (index == 0) {
      index = static_cast<std::uint32_t>(sums_.size());
      sums_.push_back({thread, sample.stack, std::exchange(first, index)});
    }
    sums_[index].time += tick.weight;
    ++sums_[index].samples;
  }
}

void StackTally::add_to(CallTree& tree, const Context& context) const {
  const std::vector<std::string> labels = thread_labels(reader_.threads());
  StackCopier copier(reader_.stacks(), tree.table(), view_);
  std::vector<std::optional<StackId>> roots(labels.size());
  for (const Sum& sum : std::span(sums_).subspan(1)) {
    if (!view_.keeps(reader_.threads()[sum.thread])) continue;
    if (!roots[sum.thread]) {
      StackId root = profile::kEmptyStack;
      const auto group_under = [&](const std::string& name) {
        root = tree.table().push(root, tree.table().intern(marker(name)));
      };
      if (view_.by_rank) group_under(context.label);
      if (view_.by_thread) {
        if (const auto process = process_label(reader_, sum.thread)) group_under(*process);
        group_under(labels[sum.thread]);
      }
      roots[sum.thread] = root;
    }
    tree.add(copier.copy(sum.stack, roots[sum.thread].value_or(0)),
             Weight{profile::in_seconds(sum.time), sum.samples});
  }
}

void add_recording(RecordingReader& reader, const Context& context, const View& view,
                   CallTree& tree) {
  StackTally tally(reader, view);
  while (const auto tick = reader.next()) {
    if (time_in_view(reader, *tick, context, view)) tally.add(*tick);
  }
  tally.add_to(tree, context);
}

std::vector<Timeline> read_timelines(
    RecordingReader& reader, const Context& context, const View& view, profile::StackTable& table,
    const std::function<void(const profile::Tick&, Micros)>& on_tick) {
  const auto extend = [](std::vector<Span>& spans, StackId stack, Micros length, Micros gap) {
    if (spans.empty() || spans.back().stack != stack || gap > Micros{})
      spans.push_back({stack, {}, gap});
    spans.back().length += length;
  };
  std::vector<Timeline> recorded;
  std::vector<Micros> ends;
  SampleFilter filter(reader.stacks(), view);
  while (const auto tick = reader.next()) {
    const auto time = time_in_view(reader, *tick, context, view);
    if (time && on_tick) on_tick(*tick, *time);
    ends.resize(reader.threads().size());
    for (const profile::Sample& sample : tick->samples) {
      if (!time || !filter.keeps(sample)) continue;
      if (sample.thread >= recorded.size()) recorded.resize(sample.thread + 1);
      Timeline& timeline = recorded[sample.thread];
      if (timeline.spans.empty()) timeline.start = std::max(*time - tick->weight, Micros{});
      const Micros gap = *time - tick->weight - std::exchange(ends[sample.thread], *time);
      extend(timeline.spans, sample.stack, tick->weight, timeline.spans.empty() ? Micros{} : gap);
    }
  }

  const std::vector<std::string> labels = thread_labels(reader.threads());
  StackCopier copier(reader.stacks(), table, view);
  std::vector<Timeline> timelines;
  for (ThreadId thread = 0; thread < recorded.size(); ++thread) {
    const Timeline source = std::move(recorded[thread]);
    if (source.spans.empty() || !view.keeps(reader.threads()[thread])) continue;
    const auto process = process_label(reader, thread);
    Timeline& timeline = timelines.emplace_back();
    timeline.thread = (process ? *process + ", " : "") + labels[thread];
    timeline.name = fmt::format("{}, {}", context.label, timeline.thread);
    timeline.start = source.start;
    for (const Span& span : source.spans) {
      extend(timeline.spans, copier.copy(span.stack, profile::kEmptyStack), span.length, span.gap);
    }
  }
  return timelines;
}

std::vector<Span> spans_of(const CallTree& tree, profile::StackTable& table) {
  StackCopier copier(tree.stacks(), table, [](const profile::Frame& frame) { return frame; });
  std::vector<Span> spans;
  const auto enter = [&](StackId node) {
    const auto length =
        std::chrono::round<Micros>(std::chrono::duration<double>(tree.self(node).seconds));
    if (length > Micros{}) spans.push_back({copier.copy(node, profile::kEmptyStack), length});
  };
  walk(tree.children(), enter, [](StackId) {});
  return spans;
}

std::vector<std::string> label_recordings(std::span<const NamedHeader> recordings) {
  std::set<std::string_view> jobs;
  for (const NamedHeader& recording : recordings) {
    if (recording.header.placement) jobs.insert(recording.header.placement->job);
  }
  std::vector<std::string> labels;
  std::map<std::string, int> uses;
  for (const auto& [header, file_name] : recordings) {
    if (!header.placement) {
      labels.push_back(file_name);
    } else if (jobs.size() > 1) {
      labels.push_back(
          fmt::format("job {} rank {}", header.placement->job, header.placement->rank));
    } else {
      labels.push_back(fmt::format("rank {}", header.placement->rank));
    }
    ++uses[labels.back()];
  }
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (recordings[index].header.placement && uses[labels[index]] > 1) {
      labels[index] += fmt::format(" [{}]", recordings[index].file_name);
    }
  }
  return labels;
}

}  // namespace pysample::analysis
