#include "finders.hpp"

namespace pysample::analysis {
namespace {

constexpr std::array kFindersForAllJobs{find_crowded_cores, find_starved};
constexpr std::array kFindersForOneJob{find_gil,  find_gpu_waste,  find_io,   find_memory,
                                       find_spin, find_stragglers, find_stuck};

// Between findings that cost the same time, a cause comes before its symptoms.
constexpr std::array<std::string_view, 11> kCausesFirst{
    "shared-cores", "too-many-threads", "stuck",         "straggler", "starved", "spin",
    "gil",          "gpu-idle",         "gpu-underused", "io",        "memory"};

}  // namespace

std::vector<Finding> diagnose(const std::vector<Job>& jobs) {
  Findings findings;
  for (const auto find : kFindersForAllJobs)
    std::ranges::move(find(jobs), std::back_inserter(findings));
  for (const Job& job : jobs) {
    for (const auto find : kFindersForOneJob) {
      for (Finding& finding : find(job)) {
        finding.jobs = {job.index};
        findings.push_back(std::move(finding));
      }
    }
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(-finding.seconds, std::ranges::find(kCausesFirst, finding.kind),
                      finding.jobs);
  });
  return findings;
}

}  // namespace pysample::analysis
