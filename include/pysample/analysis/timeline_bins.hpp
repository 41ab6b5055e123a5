// One recording, summed up in as many bins of time as the HTML page has room for.
#pragma once

#include <functional>

#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

struct TimelineBins {
  struct Shape {
    double start = 0, seconds = 0;  // After the origin.
    std::size_t bins = 1;           // A power of two.
    std::size_t max_cells = 0;
    std::size_t max_threads = 0;
  };
  // One row of the timeline: the time in each activity, by bin.
  struct Lane {
    std::string name;
    std::vector<Split> bins;
    std::string process;  // Empty if the recording has only one.
  };
  // The time of one activity in one stack, in one slice of the run.
  struct Cell {
    std::uint32_t slice;
    profile::StackId stack;
    std::uint64_t micros;
    std::uint16_t lane = 0;  // A place in `threads`, plus 1. It is 0 for all other threads.
    Activity activity{};
  };
  enum Curve : std::uint8_t { kCpu, kMemory, kIo, kCurveCount };  // Cores, bytes, bytes a second.

  Lane lead;
  std::vector<Lane> threads;  // The busiest threads by process, if the recording has several.
  // For each bin, the innermost named task that takes most of the bin, or an empty name. The list
  // is empty if the recording has no tasks.
  std::vector<std::string> tasks;
  std::size_t threads_left_out = 0;
  std::array<std::vector<double>, kCurveCount> curves;
  std::map<std::string, std::vector<profile::GpuValues>> gpus;  // By UUID and bin.
  std::size_t slices = 1;   // Stacks have this many steps of time: the bins, or fewer.
  std::vector<Cell> cells;  // By slice and stack.
  bool has_merged_stacks = false;
};

// The table of stacks that the cells of all recordings refer to.
struct SharedStacks {
  const profile::Stacks& stacks;
  profile::StackTable& scratch;  // The recording's stacks are first added to this table.
  std::function<profile::StackId(profile::StackId)> find;  // Takes a stack of `scratch`.
};

// Hands the bins to `receive` at the end of the scan.
std::unique_ptr<Accumulator> bin_timeline(Scan& scan, const TimelineBins::Shape& shape,
                                          SharedStacks shared,
                                          std::function<void(TimelineBins)> receive);

}  // namespace pysample::analysis
