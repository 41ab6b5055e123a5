#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace pysample::capture {

// The NAME=VALUE entries that a process started with. A program that sets its title, as
// setproctitle does, moves them and overwrites the place that /proc shows. The result is then the
// C library's current list, read from the process's memory.
std::vector<std::string> environment_of(pid_t pid);

}  // namespace pysample::capture
