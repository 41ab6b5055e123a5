// What /proc says about a process. A process that is gone or closed to us gives empty results.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/stat.hpp"

namespace pysample::os {

// Opens /proc/PID/NAME for reading. On failure errno tells why.
FileDescriptor open_proc(pid_t pid, std::string_view name);
std::optional<std::string> read_proc(pid_t pid, std::string_view name);

// The value of a line of /proc/PID/status, such as "TracerPid".
std::optional<std::string> status_field(pid_t pid, std::string_view key);

// `pid` may also be a thread's id. The counters are then still those of its whole process.
std::optional<Stat> process_stat(pid_t pid);
// Whether the process is younger than this one.
bool began_after_us(const Stat& stat);

// The CPU time of all the process's threads, without reading /proc.
std::optional<std::chrono::nanoseconds> cpu_time(pid_t pid);
std::chrono::nanoseconds cpu_time_of_this_thread();
// As ps prints it.
std::string process_name(pid_t pid);
std::vector<pid_t> process_ids();
// The id that the kernel has most recently given to a process or a thread, or 0.
pid_t newest_id();
// Also true if the process has so many descriptors that looking at each would hold it up.
bool may_have_io_uring(pid_t pid);
// Also true for a process that has ended and has not been waited for.
bool has_ended(pid_t pid);
// As a child of vfork does with its parent, until it calls exec. False if the kernel does not tell.
bool shares_memory(pid_t pid, pid_t other);

std::vector<std::string> command_line(pid_t pid);
// NAME=VALUE entries, as they were when the program started.
std::vector<std::string> environment(pid_t pid);
std::string executable_path(pid_t pid);
std::string working_directory(pid_t pid);

std::vector<pid_t> thread_ids(pid_t pid);
// `pid`, or another thread's id if the main thread has exited, because /proc shows no memory and no
// files for an exited thread.
pid_t live_thread(pid_t pid);
std::vector<pid_t> children_of_thread(pid_t pid, pid_t tid);
// The id that a thread has for itself, which differs from `tid` inside a PID namespace.
pid_t id_inside_namespace(pid_t tid);

}  // namespace pysample::os
