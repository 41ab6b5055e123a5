// A launcher ends the whole job when one of its processes dies, so a crash of the sampler must not
// end pysample's process. Only the thread that crashed exits, and the kernel resumes any thread of
// the program that it had stopped.
#pragma once

#include <csignal>

namespace pysample::job {

// Call it on the main thread, after the program has been launched.
void install_crash_guard();
// Covers the calling thread and those that it starts. Does nothing unless the guard is installed.
void guard_this_thread();
// After a crash, any mutex may stay locked for ever.
bool has_crashed();

// A guarded thread may also catch a fault signal, such as SIGABRT, that another process sent. The
// thread queues that signal to the main thread, which calls this to restore the sender's pid.
void restore_sender(siginfo_t& info);

}  // namespace pysample::job
