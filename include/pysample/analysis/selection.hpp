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

// Reads to the end, and adds the samples that `view` keeps to `tree`.
void add_recording(profile::RecordingReader& reader, const Context& context, const View& view,
                   CallTree& tree);

// Consecutive samples of one stack.
struct Span {
  profile::StackId stack = profile::kEmptyStack;
  profile::Micros length{};
};

// One thread's kept samples, in time order.
struct Timeline {
  std::string name;
  profile::Micros start{};  // After the origin.
  std::vector<Span> spans;
};

// Reads to the end. The spans' stacks are entered in `table`; threads with no span are left out.
std::vector<Timeline> read_timelines(profile::RecordingReader& reader, const Context& context,
                                     const View& view, profile::StackTable& table);

// The tree's stacks one after the other, callers first. They are entered in `table`.
std::vector<Span> spans_of(const CallTree& tree, profile::StackTable& table);

struct NamedHeader {
  profile::Header header;
  std::string file_name;
};

// The shortest labels that tell recordings apart: the rank, then also the job, then the file.
std::vector<std::string> label_recordings(std::span<const NamedHeader> recordings);

}  // namespace pysample::analysis
