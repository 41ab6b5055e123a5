// Which line of which rank has caused a wait.
//
// The late rank is often doing the same as always while another waits for it: what made it late
// came earlier. So the two ranks are compared since the waiter's last wait at that place. The wait
// is shared among the lines on which the late rank spent more time than the waiter. If the late
// rank had to wait itself, that share goes on to whatever caused its wait.
#pragma once

#include "chain_tally.hpp"
#include "wait_graph.hpp"

namespace pysample::analysis {

// One wait of one rank. The times are cells of the timelines.
struct Delay {
  WaitGraph::Index waiter = 0;
  WaitGraph::Index late = WaitGraph::kNobody;  // The end of the chain of waits, at the last cell.
  std::uint32_t first = 0, last = 0;
  std::uint32_t cells = 0;  // Those from `first` to `last` in which the rank waited.
  bool is_inferred = false;
  bool can_be_proven = false;  // False if the rank may have been waiting for work, by design.
  WaitGraph::Index awaited =
      WaitGraph::kNobody;  // The start of the chain of waits that ends at `late`.
};

// Adds to the `blame`, `proven_blame` and `inferred_blame` of the ranks' sites.
void assign_blame(std::vector<Delay> delays, const std::vector<RankTimeline>& timelines,
                  std::vector<RankSummary>& ranks, ChainTally& chains);

// For a wait too short to compare anything: blames the line where the late rank is at one cell.
// `delay` has just that cell.
void blame_one_cell(const Delay& delay, const std::vector<RankTimeline>& timelines,
                    std::vector<RankSummary>& ranks, ChainTally& chains);

}  // namespace pysample::analysis
