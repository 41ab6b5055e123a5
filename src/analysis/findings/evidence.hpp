// What the kinds of finding share.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pysample/analysis/report.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {

using Ranks = std::vector<const RankSummary*>;
using Findings = std::vector<Finding>;
using Measure = std::function<double(const SiteCost&)>;

// No finding is about less than this share of the ranks' time. Some I/O, transfer and contention
// are part of any program, so they count only in a job that loses the second share in all.
inline constexpr double kLeastShare = 0.1;
inline constexpr double kLeastLoss = 0.25;
// No finding is made from fewer samples, or less time, than this.
inline constexpr double kLeastSamples = 25;
inline constexpr double kLeastSeconds = 0.2;

inline bool has_enough_samples(double seconds, const RankSummary& rank) {
  return seconds >= std::max(kLeastSeconds, kLeastSamples * rank.interval());
}

Ranks select(const Job& job, const std::function<bool(const RankSummary&)>& is_wanted);
Ranks select(Ranks ranks, const std::function<bool(const RankSummary&)>& is_wanted);
double sum(const Ranks& ranks, const std::function<double(const RankSummary&)>& measure);
double mean(const Ranks& ranks, const std::function<double(const RankSummary&)>& measure);
double run_time(const Ranks& ranks);  // Summed, without start-up.
// The line with the most of `measure`, within the function that has the most.
Site heaviest(const SiteCosts& costs, const Measure& measure);
// "Rank 2", "Ranks 0-3" or "The program", with the verb in its right form.
std::string subject(const Ranks& ranks, std::string_view singular, std::string_view plural);
std::vector<std::uint32_t> rank_numbers(const Ranks& ranks);  // Sorted, and each once.
// `seconds` is summed over the ranks.
Finding make_finding(std::string kind, const Ranks& ranks, double seconds, Site site);

}  // namespace pysample::analysis
