#pragma once

#include <set>

#include "job_address.hpp"

namespace pysample::cli {

// Does for all hosts of a job what job::record_process does for one process. `show_silent`, if set,
// is kept informed of the hosts that do not answer. Throws UserError if nothing is recorded.
void record_job(const JobAddress& address, const job::Request& request, job::Listener& listener,
                const std::function<void(const std::set<std::string>&)>& show_silent);

}  // namespace pysample::cli
