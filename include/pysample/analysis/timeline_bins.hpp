// One recording, summed up in as many bins of time as the HTML page has room for.
#pragma once

#include <cmath>
#include <functional>

#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

struct TimelineBins {
  struct Shape {
    // Both are round numbers, so that a range of bins has just the ticks that the same times give
    // as `--from` and `--to`. The start counts from the origin.
    profile::Micros start{}, width{1};
    std::size_t bins = 1;
    std::size_t max_cells = 0;
    std::size_t max_threads = 0;

    [[nodiscard]] std::size_t bin_at(profile::Micros time) const {
      return static_cast<std::size_t>(
          std::clamp<std::int64_t>((time - start) / width, 0, static_cast<std::int64_t>(bins) - 1));
    }
    // Calls `add` with each bin that overlaps these seconds, and the seconds of the overlap.
    template <typename Add>
    void spread(double from, double to, Add add) const {
      const auto micros = [](double seconds) {
        return profile::Micros(std::llround(seconds * 1e6));
      };
      for (std::size_t bin = bin_at(micros(from)); bin <= bin_at(micros(to)); ++bin) {
        const double left = profile::in_seconds(start + width * static_cast<std::int64_t>(bin));
        const double seconds =
            std::min(to, left + profile::in_seconds(width)) - std::max(from, left);
        if (seconds > 1e-9) add(bin, seconds);
      }
    }
  };
  // One row of the timeline: the time in each activity, by bin.
  struct Lane {
    std::string name;
    std::vector<Split> bins;
    std::string process;  // Empty if the recording has only one.
    profile::ThreadId thread = 0;
  };
  // The time of one activity in one stack, in one slice of the run.
  struct Cell {
    std::uint32_t slice;
    profile::StackId stack;
    std::uint64_t micros;
    std::uint16_t lane = 0;  // A place in `threads`, plus 1. It is 0 for all other threads.
    Activity activity{};
    bool waits = false;
    bool is_left_out = false;  // It counts only if its thread is chosen.
  };
  enum Curve : std::uint8_t { kCpu, kMemory, kIo, kCurveCount };  // Cores, bytes, bytes a second.

  using Curves = std::array<std::vector<double>, kCurveCount>;

  Lane lead;
  std::vector<Lane> threads;  // The busiest threads by process, if the recording has several.
  // For each bin, the innermost named task that takes most of the bin, or an empty name. The list
  // is empty if the recording has no tasks.
  std::vector<std::string> tasks;
  std::size_t threads_left_out = 0;
  Curves curves;
  std::map<std::string, Curves> process_curves;  // For the processes that `threads` name.
  std::map<std::string, std::vector<profile::GpuValues>> gpus;  // By UUID and bin.
  std::size_t bins_in_slice = 1;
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
