#pragma once

#include "pysample/analysis/scan.hpp"
#include "pysample/analysis/what_if.hpp"
#include "timeline.hpp"
#include "trees/hotspot_shaper.hpp"

namespace pysample::analysis {

// Fills `timeline`, whose `step` must be set, with at most `max_cells` cells in all its lanes.
// `hotspots` may be null, and otherwise it must have been added to the scan before.
std::unique_ptr<Accumulator> follow_threads(Scan& scan, const HotspotTally* hotspots,
                                            std::span<const CodeChange> changes,
                                            std::size_t max_cells, RankTimeline& timeline);

}  // namespace pysample::analysis
