// Reading recordings through a view.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/view.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// What sets one recording apart from the others that are read with it.
struct Context {
  profile::Micros origin{};  // The earliest start among them, since the Unix epoch.
  std::string label;         // Such as "rank 3".
};

// The time of a tick after the origin, if the view keeps it.
inline std::optional<profile::Micros> time_in_view(const profile::RecordingReader& reader,
                                                   const profile::Tick& tick,
                                                   const Context& context, const View& view) {
  const profile::Micros time = reader.header().start - context.origin + tick.time;
  if ((view.from && time < *view.from) || (view.to && time >= *view.to)) return std::nullopt;
  return time;
}

// Picks the samples that a view keeps. Choosing threads is left to the caller, since their last
// names are known only at the end.
class SampleFilter {
 public:
  SampleFilter(const profile::Stacks& stacks, const View& view) : stacks_(stacks), view_(view) {}
  bool keeps(const profile::Sample& sample) {
    if (sample.stack >= marks_.size()) catch_up();
    const Marks marks = marks_[sample.stack];
    return marks.in_task && view_.keeps(sample, marks.has_python);
  }

 private:
  struct Marks {
    bool has_python = false;
    bool in_task = false;
  };

  void catch_up();

  const profile::Stacks& stacks_;
  const View& view_;
  std::vector<Marks> marks_{{false, view_.tasks.empty()}};
};

// Sums the kept samples of one recording by thread and stack.
class StackTally {
 public:
  StackTally(const profile::RecordingReader& reader, const View& view)
      : reader_(reader), view_(view), filter_(reader.stacks(), view) {}
  void add(const profile::Tick& tick);
  void add_to(CallTree& tree, const Context& context) const;

 private:
  struct Sum {
    profile::ThreadId thread = 0;
    profile::StackId stack = 0;
    std::uint32_t next = 0;  // The sum of another thread in the same stack.
    profile::Micros time{};
    std::uint64_t samples = 0;
  };

  const profile::RecordingReader& reader_;
  const View& view_;
  SampleFilter filter_;
  std::vector<std::uint32_t> first_by_stack_;
  std::vector<Sum> sums_{{}};
};

// Reads to the end, and adds the samples that `view` keeps to `tree`.
void add_recording(profile::RecordingReader& reader, const Context& context, const View& view,
                   CallTree& tree);

// Consecutive samples of one stack.
struct Span {
  profile::StackId stack = profile::kEmptyStack;
  profile::Micros length{};
  profile::Micros gap{};  // Before it: time that the view leaves out.
};

// One thread's kept samples, in time order.
struct Timeline {
  std::string name;
  profile::Micros start{};  // After the origin.
  std::vector<Span> spans;
  std::string thread;  // The part of the name that tells it from the others of its recording.
};

// Reads to the end. The spans' stacks are entered in `table`; threads with no span are left out.
std::vector<Timeline> read_timelines(
    profile::RecordingReader& reader, const Context& context, const View& view,
    profile::StackTable& table,
    const std::function<void(const profile::Tick&, profile::Micros)>& on_tick = {});

// The tree's stacks one after the other, callers first. They are entered in `table`.
std::vector<Span> spans_of(const CallTree& tree, profile::StackTable& table);

struct NamedHeader {
  profile::Header header;
  std::string file_name;
};

// The shortest labels that tell recordings apart: the rank, then also the job, then the file.
std::vector<std::string> label_recordings(std::span<const NamedHeader> recordings);

}  // namespace pysample::analysis
