// No finder depends on another's result, since the ledger books each moment only once.
#pragma once

#include "causes.hpp"

namespace pysample::analysis {

// Each of these puts one cause from the ledger into words.
Finding describe_late_work(const Job& job, const Cause& cause);
Finding describe_turns(const Job& job, const Cause& cause);
Finding describe_slow_input(const Job& job, const Cause& cause);
Finding describe_gil(const Job& job, const Cause& cause);
Finding describe_lock(const Job& job, const Cause& cause);
Finding describe_io(const Job& job, const Cause& cause);
Finding describe_pickling(const Job& job, const Cause& cause);
Finding describe_transfer(const Job& job, const Cause& cause);
Finding describe_unexplained(const Job& job, const Cause& cause);

// These look at one job. `diagnose` fills in the findings' `jobs`.
Findings find_imports(const Job& job);
Findings find_mpi_without_ranks(const Job& job);
Findings find_stuck(const Job& job);
Findings find_spin(const Job& job);
Findings find_gpu_waste(const Job& job);
Findings find_memory(const Job& job);

// Jobs on one host compete for its cores, so this looks at all jobs, and fills in `jobs` itself.
Findings find_core_waits(const std::vector<Job>& jobs);

}  // namespace pysample::analysis
