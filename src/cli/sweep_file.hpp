// The file in a sweep's folder that says what has been run. `sweep` goes on from it, and `diff`
// finds the recordings by it.
#pragma once

#include <filesystem>
#include <optional>

#include "arguments.hpp"

namespace pysample::cli {

struct Sweep {
  struct Run {
    std::string value;
    unsigned repeat = 0;
    std::string folder;   // Within the sweep's.
    std::string failure;  // Such as "exited with status 1", or empty.
  };

  std::string parameter;
  Words values, command;
  std::vector<Run> runs;  // In the order in which they were made.
};

// Empty if the folder holds no sweep. Throws UserError if its file is damaged.
std::optional<Sweep> read_sweep(const std::filesystem::path& folder);
void write_sweep(const std::filesystem::path& folder, const Sweep& sweep);

}  // namespace pysample::cli
