#include "pysample/job/speaker.hpp"

#include <fmt/format.h>

#include <vector>

#include "pysample/job/output_files.hpp"
#include "pysample/os/claim.hpp"

namespace pysample::job {

bool is_first_to_raise(const profile::Placement& placement, std::string_view topic) {
  static std::vector<os::FileDescriptor> claims;
  auto claim = os::claim(fmt::format("{}.{}", short_job_id(placement.job), topic));
  if (claim) claims.push_back(std::move(*claim));
  return claim.has_value();
}

}  // namespace pysample::job
