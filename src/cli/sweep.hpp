#pragma once

#include "arguments.hpp"

namespace pysample::cli {

int run_sweep(const Words& args);

}  // namespace pysample::cli
