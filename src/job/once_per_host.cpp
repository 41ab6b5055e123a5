#include "pysample/job/once_per_host.hpp"

#include <fmt/format.h>

#include <vector>

#include "pysample/job/output_files.hpp"
#include "pysample/os/host_lock.hpp"

namespace pysample::job {

bool is_first_on_host(const profile::Placement& placement, std::string_view topic) {
  static std::vector<os::FileDescriptor> locks;
  auto lock = os::lock_on_host(fmt::format("{}.{}", short_job_id(placement.job), topic));
  if (lock) locks.push_back(std::move(*lock));
  return lock.has_value();
}

}  // namespace pysample::job
