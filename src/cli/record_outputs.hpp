// Turning a closed recording into the outputs that were asked for.
#pragma once

#include <filesystem>
#include <vector>

#include "record_options.hpp"

namespace pysample::cli {

struct Written {
  std::vector<Output> outputs;  // Those that exist now.
  std::string problem;          // For the user; empty if all went well.
};

// The recording is removed only if no output is the recording itself, and all of them are written.
Written finish_outputs(const job::OutputFiles& files, const RecordOptions& options);

}  // namespace pysample::cli
