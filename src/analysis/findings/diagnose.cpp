#include "finders.hpp"

namespace pysample::analysis {
namespace {

constexpr std::array kFindersForAllJobs{find_crowded_cores, find_starved};
constexpr std::array kFindersForOneJob{
    find_communication, find_gil,    find_gpu_waste,  find_imports, find_io,         find_memory,
    find_pickling,      find_serial, find_slow_input, find_spin,    find_stragglers, find_stuck};

// Between findings that could save about the same time, a cause comes before its symptoms.
constexpr double kAboutTheSame = 0.85;
constexpr std::array<std::string_view, 17> kCausesFirst{"shared-cores",  "too-many-threads",
                                                        "stuck",         "slow-input",
                                                        "serial",        "straggler",
                                                        "starved",       "pickling",
                                                        "communication", "spin",
                                                        "gil",           "gpu-idle",
                                                        "gpu-underused", "io",
                                                        "imports",       "memory",
                                                        "unexplained"};

bool explains_lost_time(const Finding& finding, std::size_t job) {
  return std::ranges::count(finding.jobs, job) > 0 && finding.kind != "imports" &&
         finding.kind != "memory";
}

void put_in_order(Findings& findings) {
  const auto cause_order = [](const Finding& finding) {
    return std::ranges::find(kCausesFirst, finding.kind);
  };
  // A job that is stuck would never end.
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return std::tuple(finding.kind != "stuck", -finding.saving, cause_order(finding), finding.jobs);
  });
  for (auto next = findings.begin(); next != findings.end(); ++next) {
    const auto end = std::find_if(next, findings.end(), [&](const Finding& finding) {
      return finding.saving < kAboutTheSame * next->saving || finding.jobs != next->jobs;
    });
    if (next->kind == "stuck") continue;
    const auto cause = std::ranges::min_element(next, end, {}, cause_order);
    std::rotate(next, cause, cause + 1);
  }
}

}  // namespace

std::vector<Finding> diagnose(const std::vector<Job>& jobs) {
  Findings findings;
  for (const auto find : kFindersForAllJobs)
    std::ranges::move(find(jobs), std::back_inserter(findings));
  for (const Job& job : jobs) {
    const auto add = [&](Findings more) {
      for (Finding& finding : more) {
        finding.jobs = {job.index};
        findings.push_back(std::move(finding));
      }
    };
    for (const auto find : kFindersForOneJob) add(find(job));
    if (std::ranges::none_of(findings, [&](const Finding& finding) {
          return explains_lost_time(finding, job.index);
        }))
      add(find_unexplained(job));
  }
  put_in_order(findings);
  return findings;
}

}  // namespace pysample::analysis
