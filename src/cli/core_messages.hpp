#pragma once

#include <string>
#include <vector>

#include "pysample/capture/core_sample.hpp"

namespace pysample::cli {

// What cannot be read from the core, why, and what to do about it.
std::vector<std::string> core_warnings(const capture::CoreTarget& core);

}  // namespace pysample::cli
