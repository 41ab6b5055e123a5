#include "pysample/job/placement.hpp"

#include <vector>

#include "catch.hpp"

using pysample::job::ranks_on_host;

TEST_CASE("The innermost launcher tells how many ranks this host has") {
  std::vector<std::string> variables{"SLURM_JOB_ID=7", "SLURM_STEP_TASKS_PER_NODE=16(x2),8"};
  CHECK(ranks_on_host(variables) == 1);
  variables.insert(variables.end(),
                   {"SLURM_STEP_ID=0", "SLURM_PROCID=3", "SLURM_STEP_NUM_TASKS=40"});
  CHECK(ranks_on_host(variables) == 16);
  variables.insert(variables.end(), {"OMPI_COMM_WORLD_RANK=2", "OMPI_COMM_WORLD_LOCAL_SIZE=6"});
  CHECK(ranks_on_host(variables) == 6);
  variables.insert(variables.end(), {"TORCHELASTIC_RUN_ID=a", "RANK=1", "LOCAL_WORLD_SIZE=4"});
  CHECK(ranks_on_host(variables) == 4);
}
