// What the kinds of finding share.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pysample/analysis/report.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {

using Ranks = std::vector<const Digest*>;
using Findings = std::vector<Finding>;
using Measure = std::function<double(const SiteCost&)>;

// Fewer samples than this prove nothing.
inline constexpr double kLeastSamples = 25;

inline bool has_enough_samples(double seconds, const Digest& rank) {
  constexpr double kLeastSeconds = 0.2;
  return seconds >= std::max(kLeastSeconds, kLeastSamples * rank.interval());
}

Ranks select(const Job& job, const std::function<bool(const Digest&)>& is_wanted);
double sum(const Ranks& ranks, const std::function<double(const Digest&)>& measure);
double mean(const Ranks& ranks, const std::function<double(const Digest&)>& measure);
double run_time(const Ranks& ranks);  // Summed, without start-up.
// The heaviest line of the heaviest function.
Site heaviest(const SiteCosts& costs, const Measure& measure);
// "Rank 2", "Ranks 0-3" or "The program", with the verb in its right form.
std::string subject(const Ranks& ranks, std::string_view singular, std::string_view plural);
Finding make_finding(std::string kind, const Ranks& ranks, double seconds, Site site);

void find_stragglers(const Job& job, Findings& findings);
void find_stuck(const Job& job, Findings& findings);
void find_starved(const Job& job, Findings& findings);
void find_spin(const Job& job, Findings& findings);
void find_gil(const Job& job, Findings& findings);
void find_gpu_waste(const Job& job, Findings& findings);
void find_io(const Job& job, Findings& findings);
void find_memory(const Job& job, Findings& findings);
// It looks across jobs, and so names them itself.
void find_crowded_cores(const std::vector<Job>& jobs, Findings& findings);

}  // namespace pysample::analysis
