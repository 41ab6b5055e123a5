// Which rank of which job a process is, according to its launcher.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "pysample/profile/model.hpp"

namespace pysample::job {

// `environment` holds NAME=VALUE entries. `proxy_command` is the command line of the rank's parent,
// the only place where Hydra says which job this is. The job is empty if nothing tells it.
std::optional<profile::Placement> find_placement(std::span<const std::string> environment,
                                                 std::span<const std::string> proxy_command = {});

// The same for a live process, also when shell scripts stand between it and Hydra's proxy.
std::optional<profile::Placement> placement_of(pid_t pid);

// How many ranks the launcher has started on this host. It is 1 if nothing tells that.
std::uint32_t ranks_on_host(std::span<const std::string> environment);
// The nearest ancestor of the rank `pid` that is not that rank itself, as a wrapping script is.
pid_t launcher_of(pid_t pid);

// Whether the launcher of the process `rank` has started `pid` for a call of MPI_Comm_spawn.
bool is_spawned_beside(pid_t pid, pid_t rank);

}  // namespace pysample::job
