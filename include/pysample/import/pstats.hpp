// cProfile's file format: one marshalled dict.
#pragma once

#include <string>
#include <string_view>

#include "pysample/analysis/call_graph.hpp"

namespace pysample::importing {

inline constexpr std::size_t kMaxPstatsBytes = std::size_t{256} << 20;

// This mark follows the dict in a file that pysample has summed up from other profiles. Reading a
// folder skips such a file, so that the same time is not counted twice.
inline constexpr std::string_view kSummaryMark{"\xFF\x00pysample-sum\r\n", 16};

// Whether a file with these first bytes could be a pstats file.
bool starts_like_pstats(std::string_view bytes);
// Reads what cProfile and profile write in 2.7 and 3.x. Throws profile::RecordingError.
analysis::CallGraph decode_pstats(std::string_view bytes);

}  // namespace pysample::importing
