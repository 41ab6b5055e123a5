// The options that name a job of a scheduler, and how its hosts are reached.
#pragma once

#include "../arguments.hpp"
#include "pysample/job/record.hpp"

namespace pysample::cli {

struct JobAddress {
  std::string id;
  Words launcher;     // It starts one command on each host. Empty for Slurm's srun.
  job::Seconds wait;  // A host that says nothing for this long is given up.
};

void add_job_options(po::options_description& options);
// Empty without --job. Throws UsageError.
std::optional<JobAddress> job_address_in(const Arguments& arguments);

}  // namespace pysample::cli
