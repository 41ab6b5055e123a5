#include "finders.hpp"

namespace pysample::analysis {
namespace {

struct Wording {
  Resource resource;
  Finding (*describe)(const Job&, const Cause&);
};
constexpr std::array kWordings{Wording{Resource::Turns, describe_turns},
                               Wording{Resource::Input, describe_slow_input},
                               Wording{Resource::Gil, describe_gil},
                               Wording{Resource::Lock, describe_lock},
                               Wording{Resource::Io, describe_io},
                               Wording{Resource::OtherEnd, describe_io},
                               Wording{Resource::BlockedLoop, describe_io},
                               Wording{Resource::Pickling, describe_pickling},
                               Wording{Resource::Transfer, describe_transfer},
                               Wording{Resource::LateWork, describe_late_work},
                               Wording{Resource::UnknownMpi, describe_unexplained},
                               Wording{Resource::UnknownSleep, describe_unexplained}};
constexpr std::array kFindersForOneJob{find_gpu_waste,         find_imports, find_memory,
                                       find_mpi_without_ranks, find_spin,    find_stuck};

void note_smaller_causes(const Job& job, const Cause& cause, Finding& finding) {
  std::vector<std::string> parts;
  for (const auto& [line, seconds] : cause.smaller)
    parts.push_back(fmt::format("{} in {}", percent_text(seconds, job.ledger.after_startup()),
                                job.ledger.site(line).name_with_callee()));
  if (!parts.empty())
    finding.message += fmt::format(" The same costs {}.", fmt::join(parts, ", and "));
}

}  // namespace

std::vector<Finding> diagnose(const std::vector<Job>& jobs) {
  Findings findings = find_core_waits(jobs);
  for (const Job& job : jobs) {
    const std::size_t first = findings.size();
    for (const auto& [resource, describe] : kWordings) {
      for (const Cause& cause : large_causes(job, resource)) {
        findings.push_back(describe(job, cause));
        note_smaller_causes(job, cause, findings.back());
      }
    }
    for (const auto find : kFindersForOneJob)
      std::ranges::move(find(job), std::back_inserter(findings));
    for (Finding& finding : std::span(findings).subspan(first)) finding.jobs = {job.index};
  }
  return findings;
}

}  // namespace pysample::analysis
