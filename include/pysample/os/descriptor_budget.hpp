#pragma once

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// Whether a descriptor that only saves time may stay open. The kernel hands out the lowest free
// number, so keeping only low numbers leaves the rest of the limit for descriptors that are needed.
bool can_keep(const FileDescriptor& descriptor);
// Whether an optional descriptor may be open for a moment. This has a limit too, because many
// sampled threads may each need such a descriptor at once.
bool can_borrow(const FileDescriptor& descriptor);

}  // namespace pysample::os
