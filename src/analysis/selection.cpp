#include "pysample/analysis/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "stack_copier.hpp"

namespace pysample::analysis {
namespace {

using profile::Micros;
using profile::RecordingReader;
using profile::StackId;
using profile::ThreadId;

// Calls visit(sample, start, length) for each sample that the view keeps. Choosing threads is left
// to the caller, since their last names are known only at the end.
template <typename Visit>
void scan(RecordingReader& reader, const Context& context, const View& view, Visit visit) {
  const Micros offset = reader.header().start - context.origin;
  const profile::Stacks& stacks = reader.stacks();
  std::vector<bool> has_python{false};
  while (const auto tick = reader.next()) {
    const Micros time = offset + tick->time;
    if ((view.from && time < *view.from) || (view.to && time >= *view.to)) continue;
    while (has_python.size() < stacks.nodes.size()) {
      const profile::StackNode& node = stacks.nodes[has_python.size()];
      has_python.push_back(has_python[node.parent] ||
                           stacks.frames[node.frame].kind == profile::FrameKind::Python);
    }
    const Micros start = std::max(time - tick->weight, Micros{});
    for (const profile::Sample& sample : tick->samples) {
      if (view.keeps(sample, has_python[sample.stack])) visit(sample, start, tick->weight);
    }
  }
}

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

StackCopier copier_for(const RecordingReader& reader, const View& view,
                       profile::StackTable& table) {
  return {reader.stacks(), table,
          [&view](const profile::Frame& frame) { return view.show(frame); }};
}

// One thread's samples by stack.
class Tally {
 public:
  struct Sum {
    Micros time{};
    std::uint64_t samples = 0;
  };

  void add(StackId stack, Micros length) {
    Sum& sum = sums_[stack];
    sum.time += length;
    ++sum.samples;
  }
  [[nodiscard]] const std::unordered_map<StackId, Sum>& sums() const { return sums_; }

 private:
  std::unordered_map<StackId, Sum> sums_;
};

}  // namespace

void add_recording(RecordingReader& reader, const Context& context, const View& view,
                   CallTree& tree) {
  std::vector<Tally> tallies;
  scan(reader, context, view, [&](const profile::Sample& sample, Micros, Micros length) {
    if (sample.thread >= tallies.size()) tallies.resize(sample.thread + 1);
    tallies[sample.thread].add(sample.stack, length);
  });

  const std::vector<std::string> labels = thread_labels(reader.threads());
  StackCopier copier = copier_for(reader, view, tree.table());
  for (ThreadId thread = 0; thread < tallies.size(); ++thread) {
    if (tallies[thread].sums().empty() || !view.keeps(reader.threads()[thread])) continue;
    StackId root = profile::kEmptyStack;
    const auto group_under = [&](const std::string& name) {
      root = tree.table().push(root, tree.table().intern(marker(name)));
    };
    if (view.by_rank) group_under(context.label);
    if (view.by_thread) {
      if (const auto process = process_label(reader, thread)) group_under(*process);
      group_under(labels[thread]);
    }
    for (const auto& [stack, sum] : tallies[thread].sums()) {
      tree.add(copier.copy(stack, root),
               Weight{std::chrono::duration<double>(sum.time).count(), sum.samples});
    }
  }
}

std::vector<Timeline> read_timelines(RecordingReader& reader, const Context& context,
                                     const View& view, profile::StackTable& table) {
  const auto extend = [](std::vector<Span>& spans, StackId stack, Micros length) {
    if (spans.empty() || spans.back().stack != stack) spans.push_back({stack});
    spans.back().length += length;
  };
  std::vector<Timeline> recorded;
  scan(reader, context, view, [&](const profile::Sample& sample, Micros start, Micros length) {
    if (sample.thread >= recorded.size()) recorded.resize(sample.thread + 1);
    Timeline& timeline = recorded[sample.thread];
    if (timeline.spans.empty()) timeline.start = start;
    extend(timeline.spans, sample.stack, length);
  });

  const std::vector<std::string> labels = thread_labels(reader.threads());
  StackCopier copier = copier_for(reader, view, table);
  std::vector<Timeline> timelines;
  for (ThreadId thread = 0; thread < recorded.size(); ++thread) {
    const Timeline source = std::move(recorded[thread]);
    if (source.spans.empty() || !view.keeps(reader.threads()[thread])) continue;
    const auto process = process_label(reader, thread);
    Timeline& timeline = timelines.emplace_back();
    timeline.name =
        fmt::format("{}, {}{}", context.label, process ? *process + ", " : "", labels[thread]);
    timeline.start = source.start;
    for (const Span& span : source.spans) {
      extend(timeline.spans, copier.copy(span.stack, profile::kEmptyStack), span.length);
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
