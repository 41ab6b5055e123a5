// A launcher ends the whole job when one of its processes dies, so a crash of the sampler must not
// take the wrapper with it. The thread that crashed ends alone, and the kernel lets go of whatever
// it had stopped.
#pragma once

#include <csignal>

namespace pysample::job {

// Call it on the main thread, after the program has been launched.
void install_crash_guard();
// Covers the calling thread and those that it starts. Does nothing unless the guard is installed.
void guard_this_thread();
// From then on any lock may be held for ever.
bool has_crashed();

// A guarded thread may also catch a SIGABRT or its like that was sent from outside. It hands that
// on to the main thread, where this puts the sender back.
void restore_sender(siginfo_t& info);

}  // namespace pysample::job
