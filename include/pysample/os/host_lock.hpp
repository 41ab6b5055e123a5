#pragma once

#include <optional>
#include <string_view>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// Locks `name` against this user's other processes on the host, until the result is destroyed.
// Empty if another process holds the lock. Where the system forbids the socket that serves as the
// lock, every attempt succeeds.
std::optional<FileDescriptor> lock_on_host(std::string_view name);

}  // namespace pysample::os
