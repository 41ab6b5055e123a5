// What `--job` asks of Slurm.
#pragma once

#include "../arguments.hpp"

namespace pysample::cli {

struct SlurmJob {
  std::string id;  // The plain number, which for a member of an array is not what the user types.
  Words nodes;
};

// Throws UserError unless `id` names one running job of this user.
SlurmJob find_slurm_job(const std::string& id);
// The words that start one task on each of the nodes, beside the job's own.
Words overlapping_step(const SlurmJob& job);
// The words that send SIGTERM to the tasks of that one step.
Words ending_of_step(const SlurmJob& job, std::uint32_t step);
// Slurm's commands take options from these variables, which may be meant for another job.
bool steers_slurm(std::string_view variable);

}  // namespace pysample::cli
