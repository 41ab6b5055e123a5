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
// `seconds` is summed over the ranks. The saving is at first that of an average one of them.
Finding make_finding(std::string kind, const Ranks& ranks, double seconds, Site site);
// Says in the finding that it rests on waits whose peers are not known, if it mostly does.
void note_inference(Finding& finding, const Ranks& ranks, bool is_inferred);
// Says in the finding that the time at its line may be a wait in MPI, if most of it is unknown.
void note_unknown_time(Finding& finding, const Ranks& ranks);
bool are_waits_inferred(const Ranks& ranks);
using profile::MpiNeed;
// For a result of `commonest_wait`.
inline MpiNeed need_in(std::string_view wait) {
  return profile::need_of(wait.substr(0, wait.find(' ')));
}

// The call in which the ranks spend the most time, such as "MPI_Recv (x.py:3)".
std::string commonest_wait(const Ranks& waiters);
// A rank's extra time in the lines that the `others` of its team run for less than half as long.
double time_in_own_lines(const RankSummary& rank, const SiteCosts& team_costs, double others);
// Whether a rank waits mostly for messages, and does other work than the rest of its team.
bool hands_out_work(const RankSummary& rank, const Ranks& team);

}  // namespace pysample::analysis
