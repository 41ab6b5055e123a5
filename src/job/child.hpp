// The launched program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "pysample/job/record.hpp"
#include "signals.hpp"

namespace pysample::job {

// Returns once the child has called exec. Throws LaunchError.
pid_t launch(const std::vector<std::string>& command, const Signals& signals);

// These two never block and never reap, and pass over the stops that the sampler causes.
std::optional<Exit> peek_exit(pid_t child);
// The signal that has stopped the child, or 0.
int peek_stop(pid_t child);

// Opens /dev/null on any closed standard descriptor, so that a recording cannot get that number and
// receive messages. They close on exec, so the program still finds them closed.
void reserve_standard_descriptors();
// Closes our copies of the program's descriptors, except standard error, so that the other end of
// a pipe sees it when the program closes one.
void release_inherited_descriptors();
// Closes every descriptor but `kept`.
void close_descriptors_except(int kept);

}  // namespace pysample::job
