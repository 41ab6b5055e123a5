// Turning a closed recording into the outputs that were asked for.
#pragma once

#include <optional>
#include <string>

#include "record_options.hpp"

namespace pysample::cli {

// The recording is removed only if no output is the recording itself, and all of them are written.
// Returns what went wrong, if anything, and where the profile then is.
std::optional<std::string> finish_outputs(const job::OutputFiles& files,
                                          const RecordOptions& options);

}  // namespace pysample::cli
