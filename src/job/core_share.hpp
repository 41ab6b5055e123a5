#pragma once

#include <sys/types.h>

namespace pysample::job {

// The part of the job's cores that falls to what this pysample records: the process `attached`, or
// if that is 0, the program that it has launched. It is below 1 where ranks share cores.
double share_of_cores(pid_t attached);

}  // namespace pysample::job
