#pragma once

#include "pysample/capture/core_sample.hpp"
#include "pysample/job/record.hpp"

namespace pysample::job {

// Writes a recording of one tick to the request's stream, and returns once it is complete.
void record_core(const capture::CoreTarget& core, const Request& request, Listener& listener);

}  // namespace pysample::job
