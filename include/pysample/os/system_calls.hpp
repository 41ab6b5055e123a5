// What a ptrace stop does to the system call that it meets.
#pragma once

#include "pysample/os/registers.hpp"

namespace pysample::os {

// The call can fail with EINTR after a stop, and has then done nothing yet.
bool can_repeat_after_eintr(long number);
// A stop can make the call return with part of its work done.
bool can_be_cut_short(const SystemCall& call);

// The word that a futex call is about.
std::optional<Address> futex_address(const SystemCall& call);

}  // namespace pysample::os
