// Each finder is a function of the summaries alone, so the finders can run in any order. A finder
// that depends on another finder's result calls that finder itself.
#pragma once

#include "evidence.hpp"

namespace pysample::analysis {

// These look at one job. `diagnose` fills in the findings' `jobs`.
Findings find_stuck(const Job& job);
Findings find_stragglers(const Job& job);
Findings find_serial(const Job& job);
Findings find_communication(const Job& job);
Findings find_pickling(const Job& job);
Findings find_slow_input(const Job& job);
Findings find_imports(const Job& job);
Findings find_spin(const Job& job);
Findings find_gil(const Job& job);
Findings find_gpu_waste(const Job& job);
Findings find_io(const Job& job);
Findings find_memory(const Job& job);
// This one is only for a job whose lost time no other finding explains.
Findings find_unexplained(const Job& job);

// Jobs on one host compete for its cores, so these look at all jobs, and fill in `jobs` themselves.
Findings find_crowded_cores(const std::vector<Job>& jobs);
Findings find_starved(const std::vector<Job>& jobs);

}  // namespace pysample::analysis
