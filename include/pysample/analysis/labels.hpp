// How frames, threads and recordings are named in the outputs. The names are not escaped, and may
// hold any bytes.
#pragma once

#include <span>
#include <string>

#include "pysample/analysis/call_graph.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// A file's name without its folder, but with its package's where it is like `__init__.py`.
std::string_view short_path(std::string_view file);

// The name alone; a built-in function's is in braces, as pstats prints it.
std::string display_name(const profile::Frame& frame);
// `name (file:line)` for Python, `symbol (library)` for native code, otherwise the name.
std::string frame_label(const profile::Frame& frame);
// As frame_label, with a file's name but not its folder.
std::string short_label(const profile::Frame& frame);
std::string short_label(const analysis::FunctionKey& function);
// As frame_label, with the source line of native code too.
std::string long_label(const profile::Frame& frame);

const char* kind_name(profile::FrameKind kind);
const char* state_name(profile::ThreadState state);

// `file:line`, or the file alone if the line is unknown.
std::string source_location(const profile::Frame& frame);

// One label for each thread. The kernel's id is added only where the name is not enough, so that
// threads of the same name in different ranks are merged.
std::vector<std::string> thread_labels(const std::vector<profile::Thread>& threads);
// The label of the thread's process. It is empty if the recording has only one process.
std::optional<std::string> process_label(const profile::RecordingReader& reader,
                                         profile::ThreadId thread);

// What a process is for, or else what it runs: "worker", "train.py".
std::string process_kind(const std::vector<profile::Process>& processes, profile::ProcessId id);
// The same with its pid: "worker 8412".
std::string process_role(const std::vector<profile::Process>& processes, profile::ProcessId id);

struct NamedHeader {
  profile::Header header;
  std::string file_name;
};

// The shortest labels that tell recordings apart: the rank, then also the job, then the file.
std::vector<std::string> label_recordings(std::span<const NamedHeader> recordings);

}  // namespace pysample::analysis
