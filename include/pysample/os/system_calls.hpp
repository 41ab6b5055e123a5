// What a ptrace stop does to the system call that it meets.
#pragma once

#include "pysample/os/registers.hpp"

namespace pysample::os {

// The kernel resumes the call after a stop, with its deadline, and the program sees nothing.
bool resumes_unseen(long number);
// The call can fail with EINTR after a stop, and has then done nothing yet.
bool can_repeat_after_eintr(long number);
// A stop makes the call return with part of its work done.
bool can_be_cut_short(const SystemCall& call);
// It has happened, to a call whose second and third arguments are a buffer and its size.
bool has_buffer_left(const ThreadContext& stopped);

// The word that a futex call is about.
std::optional<Address> futex_address(const SystemCall& call);

}  // namespace pysample::os
