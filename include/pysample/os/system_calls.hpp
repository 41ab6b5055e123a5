// How a ptrace stop affects the system call that the thread is in.
#pragma once

#include "pysample/os/registers.hpp"

namespace pysample::os {

// Whether the call can fail with EINTR after a stop, and is then safe to restart.
bool can_repeat_after_eintr(long number);
// Whether a thread can block in the call with part of its data moved. A signal then makes the call
// return a short count.
bool can_block_midway(const SystemCall& call);

// The address of the futex word, or empty for another kind of call.
std::optional<Address> futex_address(const SystemCall& call);

}  // namespace pysample::os
