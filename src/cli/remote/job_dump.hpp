#pragma once

#include "job_address.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::cli {

// The stacks on all hosts of the job that answer. Throws UserError if there are none.
reporting::Dump dump_job(const JobAddress& address, job::Request request, bool with_locals);

}  // namespace pysample::cli
