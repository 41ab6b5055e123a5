// Which Python code is the user's own. Findings and the table of lines name only that.
#pragma once

#include "pysample/profile/packages.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// Installed packages that count as the user's own code, such as "mysolver" or "lab.solver".
using OwnPackages = std::vector<std::string>;

using profile::package_of;

bool is_user_code(const profile::Frame& frame, const OwnPackages& own = {});

// The installed package that the recorded command is only a launcher for, as a console script or
// `python -m` is. Empty if there is none. This reads the beginning of the recording.
std::string find_application(profile::RecordingReader& reader);

// For each stack, its part up to the innermost frame that a user would know, or else all of it.
std::vector<profile::StackId> familiar_parts(const profile::Stacks& stacks);

}  // namespace pysample::analysis
