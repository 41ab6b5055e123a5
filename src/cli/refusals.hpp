// Why a program cannot be started or sampled, and what to do about it.
#pragma once

#include <string>

#include "pysample/job/record.hpp"

namespace pysample::cli {

// `command` is what was launched, or empty.
std::string explain(const job::RefusedProcess& refused, const std::vector<std::string>& command);
std::string explain(const job::LaunchError& error, const std::string& program);
std::string explain(const job::LeftOut& processes);
std::string explain(const capture::Notice& notice);
// The exit status that a shell gives for this error.
int exit_status_of(const job::LaunchError& error);

}  // namespace pysample::cli
