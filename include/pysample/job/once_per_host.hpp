#pragma once

#include <chrono>
#include <string_view>

#include "pysample/profile/model.hpp"

namespace pysample::job {

// The ranks of a host start within this time of each other.
inline constexpr std::chrono::seconds kStartSpread{1};

// Whether this is the first of the job's ranks on this host to ask about `topic`, so that a problem
// common to all ranks is reported once. The first rank holds a host lock until it exits.
bool is_first_on_host(const profile::Placement& placement, std::string_view topic);

}  // namespace pysample::job
