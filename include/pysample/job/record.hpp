// Records a launched or a running program, and the processes that it starts.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "pysample/capture/sampler.hpp"
#include "pysample/capture/target.hpp"
#include "pysample/job/output_files.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::job {

using Seconds = std::chrono::duration<double>;

struct Request {
  capture::Options sampling;
  bool has_budget = false;          // Whether the rate may be lowered on crowded cores.
  std::optional<Seconds> duration;  // Counted from the first Python found.
  // The duration is drawn out until the processes that were found at first have had this many
  // ticks. On crowded cores, finding them can take longer than a short duration.
  std::uint64_t least_ticks = 0;
  // Whether to record a process with this rank, or with no rank.
  std::function<bool(const std::optional<profile::Placement>&)> wants = [](auto&) { return true; };
  bool progress = false;  // Whether Listener::progress is wanted.
  OutputPlan output;
  // If set, no files are made. This function returns each recording's sink, which the recorder's
  // thread then calls.
  std::function<profile::RecordingWriter::Sink()> open_stream;
  const std::atomic<bool>* cancelled = nullptr;  // Ends sampling as the duration does.
  std::string version;                           // For the recordings' headers.
};

struct Progress {
  Seconds elapsed{};
  capture::Counts counts;
};

struct RefusedProcess {
  pid_t pid = 0;
  capture::Refusal refusal;
};

// Python processes that the user may expect in the profile, and that are missing in whole or part.
struct LeftOut {
  enum class Reason {
    Unproven,          // An orphan that resembles the program, but may come from another one.
    Unreadable,        // An orphan of the program, whose memory pysample may not read.
    UnreadableWorker,  // The same for a worker of MPI_Comm_spawn.
    StillRunning,      // It has outlived the program, with which sampling ends.
  };
  Reason reason;
  std::vector<pid_t> pids;
};

struct Summary {
  std::vector<OutputFiles> files;  // Empty if no process could be sampled.
  Progress totals;
  bool complete = true;
  bool passed_over = false;  // Whether Request::wants turned down a Python process.
};

// Calls come from several threads, also at the same time.
class Listener {
 public:
  virtual ~Listener() = default;

  // The first recording has its file.
  virtual void started(const OutputFiles& files) = 0;
  // After `started`: the first tick has been taken.
  virtual void has_sampled() {}
  virtual void progress(const Progress& progress) = 0;
  // This process is about to stop itself and hand the terminal back.
  virtual void suspending() = 0;
  // At most once: a process that the user would expect in the profile will not be in it.
  virtual void refused(const RefusedProcess& process) = 0;
  virtual void left_out(const LeftOut& /*processes*/) {}
  virtual void notice(const capture::Notice& notice) = 0;
  // Sampling has ended early; the program is unharmed.
  virtual void failed(const std::string& reason) = 0;
  // The recordings are closed and ready for their outputs. A launched program may still be running.
  virtual void finished(const Summary& summary) = 0;
};

// The command could not be executed.
class LaunchError : public std::system_error {
 public:
  using std::system_error::system_error;
};

// How a program ended.
struct Exit {
  int status = 0;
  int signal = 0;  // If not 0, the signal that killed it.
};

// The three functions below take over the process's signals for good, so call only one of them,
// once, with no other thread running. They throw filesystem_error at the start if the output cannot
// be written.

// Runs `command` as if this process were not in between, until it ends. Throws LaunchError.
Exit record_command(const std::vector<std::string>& command, const Request& request,
                    Listener& listener);
// Returns when the process ends, the duration is over, or a signal asks for it.
void record_process(pid_t pid, const Request& request, Listener& listener);
// Records this host's processes of a scheduler's job, also those that start later. It returns when
// the duration is over or a signal asks for it, or soon if there is no Python among them.
void record_job(const std::string& id, const Request& request, Listener& listener);

// The sampler is quicker if it can keep several descriptors for each thread, and each rank's file
// needs one. Call this before other threads start.
void raise_descriptor_limit();

// Ends this process by `signal`, without a core dump that could replace the program's.
[[noreturn]] void die_by(int signal);

}  // namespace pysample::job
