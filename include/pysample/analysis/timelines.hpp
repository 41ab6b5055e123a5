// The samples of each thread in the order of time, for the viewers that show that order.
#pragma once

#include <functional>

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

// Consecutive samples of one stack.
struct Span {
  profile::StackId stack = profile::kEmptyStack;
  profile::Micros length{};
  profile::Micros gap{};  // The time that the view leaves out just before this span.
};

// One thread's kept samples.
struct Timeline {
  std::string name;
  profile::Micros start{};  // After the origin.
  std::vector<Span> spans;
  std::string thread;    // The part of the name that tells it from the others of its recording.
  bool is_main = false;  // It is the main thread of the recording's first process.
};

// At the end of the scan, the accumulator enters the stacks in `table` as `shown_as` shows them,
// and calls `visit` for each thread that has a span.
std::unique_ptr<Accumulator> collect_timelines(Scan& scan, const View& shown_as,
                                               profile::StackTable& table,
                                               std::function<void(const Timeline&)> visit);

// The tree's stacks one after the other, callers first. They are entered in `table`.
std::vector<Span> spans_of(const CallTree& tree, profile::StackTable& table);

}  // namespace pysample::analysis
