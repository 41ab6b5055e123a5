#pragma once

#include <optional>
#include <string_view>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// Takes a name that only one of this user's processes on the host can have, for as long as the
// result lives. Empty if another has it. Where the system forbids this, every attempt succeeds.
std::optional<FileDescriptor> lock_on_host(std::string_view name);

}  // namespace pysample::os
