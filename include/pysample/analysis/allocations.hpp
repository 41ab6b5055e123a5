// What the recordings of `record --memory` say about each stack and line.
#pragma once

#include "pysample/analysis/profiles.hpp"

namespace pysample::analysis {

struct LineAllocations {
  Site site;  // Without a file for what was allocated outside all Python frames.
  profile::Allocated sum;
  // These leave out imports. `leaked_bytes` is the rise of the line's lowest level, if that rises
  // from the line's first allocation to the end, and for at least half of the run.
  double leaked_bytes = 0;
  // What it holds at the end, beyond the most that it held before the last quarter of the run.
  double late_growth_bytes = 0;
  bool may_still_grow = false;  // At the end of the run.
  double mean_bytes = 0;        // Of the lowest levels.
  bool is_import = false;       // Most of its peak is for modules that it imports.
  bool is_estimated = false;    // A notable part of its figures comes from the resident memory.
};

struct RankAllocations {
  bool is_complete = true;
  std::vector<LineAllocations> lines;  // The largest peak first.
  // The most that all processes were seen to hold at once. The lines' peaks add up to more if they
  // are those of processes that peaked at different times.
  std::uint64_t peak_bytes = 0;
  bool grows = false;  // The lowest level of all lines together rises all through the run.

  [[nodiscard]] profile::Allocated total() const;
  // The lines with the largest share of any of the three totals of bytes, in their order.
  [[nodiscard]] std::vector<const LineAllocations*> largest_lines(std::size_t count) const;
};

// A stack of the scan's recording. Each process has a peak and an end of its own. Where several
// processes run one line, those figures are added only as far as they were held at the same time.
using StackAllocations = std::map<profile::StackId, profile::Allocated>;

// `receive` is called at the end of the scan, unless the recording has no allocations. The view's
// `to` ends the recording early, and its `from` applies only to the totals of allocated memory.
std::unique_ptr<Accumulator> tally_allocations(
    Scan& scan, std::function<void(const StackAllocations&, RankAllocations)> receive);

// What a view that ended after each of some readings would give for each line.
struct AllocationHistory {
  std::size_t bin = 0;
  std::map<Site, profile::Allocated> lines;
};
// `bin_of` numbers the stretches of time, of which each gets at most one entry, for its end. Where
// there would be more than `most`, or they would take long to work out, some are passed over.
std::unique_ptr<Accumulator> follow_allocations(Scan& scan,
                                                std::function<std::size_t(profile::Micros)> bin_of,
                                                std::size_t bins, std::size_t most,
                                                std::function<void(AllocationHistory)> receive);

// All recordings merged, through the view. The tree's weights are the figure's bytes.
CallTree read_allocation_tree(Profiles& profiles, profile::AllocatedFigure figure);

}  // namespace pysample::analysis
