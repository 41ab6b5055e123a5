// Naming and creating the files of a recording.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pysample/os/file_descriptor.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/profile/stack_totals.hpp"

namespace pysample::job {

// An output's name is the stem, then whatever makes it unique (such as the rank), then a suffix.
struct OutputPlan {
  // May be relative: this process never changes its directory.
  std::filesystem::path folder;
  bool create_folder = false;
  std::string stem;                   // Empty for the default names, which never replace a file.
  std::vector<std::string> suffixes;  // One per output, such as ".prof".
  // The index of the output that is the recording itself. If there is none, the recording gets a
  // file of its own under an unused name.
  std::optional<std::size_t> recording;
  std::string placeholder;  // What the recording's file starts with.
};

// The process and rank that the files are named after.
struct Owner {
  std::optional<profile::Placement> placement;
  std::string host;
  pid_t pid = 0;
};

struct OutputFiles {
  std::optional<profile::Placement> placement;
  std::filesystem::path recording;
  // Keeps the recording within reach when its name has been removed or taken by another run.
  os::FileDescriptor descriptor;
  // One per suffix. Other runs avoid these names for as long as the file `recording` exists.
  std::vector<std::filesystem::path> outputs;
  std::shared_ptr<const profile::StackTotals> totals;

  // Throws std::filesystem::filesystem_error.
  void append(std::string_view bytes) const;
};

// A job id as it stands in file names: itself if short and plain, otherwise a hash.
std::string short_job_id(std::string_view job);

// What the names of all ranks of a job start with, such as "out.4711.rank".
std::string job_prefix(const OutputPlan& plan, const profile::Placement& placement);

// A name without its suffix. Attempt 1 appends host and pid to the name of attempt 0, and later
// attempts also append their number.
std::string base_name(const OutputPlan& plan, const Owner& owner, unsigned attempt);

// Proves that the files can be written, and leaves none behind. Throws filesystem_error.
void check_writable(const OutputPlan& plan, const Owner& owner);

// Creates the recording's file with its placeholder. An existing file is replaced only if the plan
// has a stem and the owner has no placement. Throws filesystem_error.
OutputFiles create_files(const OutputPlan& plan, const Owner& owner);

std::string host_name();

}  // namespace pysample::job
