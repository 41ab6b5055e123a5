#include "pysample/analysis/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace pysample::analysis {

using profile::FrameKind;

std::string_view short_path(std::string_view file) {
  const std::size_t name = file.rfind('/') + 1;
  if (name < 2 || !file.substr(name).starts_with("__")) return file.substr(name);
  return file.substr(file.rfind('/', name - 2) + 1);
}

std::string display_name(const profile::Frame& frame) {
  const std::string& name = frame.name;
  if (frame.kind == FrameKind::Task) return fmt::format("[task {}]", name);
  if (frame.kind == FrameKind::Builtin && name.starts_with('<') && name.ends_with('>')) {
    return fmt::format("{{{}}}", name.substr(1, name.size() - 2));
  }
  return name;
}

std::string frame_label(const profile::Frame& frame) {
  if (frame.kind == FrameKind::Python) {
    return fmt::format("{} ({})", frame.name, source_location(frame));
  }
  if (frame.kind == FrameKind::Builtin || frame.library.empty()) return display_name(frame);
  return fmt::format("{} ({})", frame.name, frame.library);
}

std::string short_label(const profile::Frame& frame) {
  if (!frame.library.empty() && frame.name.starts_with(frame.library)) return frame.name;
  if (frame.file.empty()) return frame_label(frame);
  const std::string location = source_location(frame);
  return fmt::format("{} ({})", frame.name, short_path(location));
}

std::string short_label(const analysis::FunctionKey& function) {
  if (function.file == analysis::kNoFile) return display_name({FrameKind::Builtin, function.name});
  if (function.name.starts_with(function.file)) return function.name;
  return short_label({FrameKind::Python, function.name, function.file, "", function.line});
}

std::string long_label(const profile::Frame& frame) {
  if (frame.kind == FrameKind::Python || frame.file.empty()) return frame_label(frame);
  return fmt::format("{} at {}", frame_label(frame), source_location(frame));
}

const char* kind_name(FrameKind kind) {
  constexpr std::array kNames{"python", "native", "mpi", "builtin", "note", "task"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const char* state_name(profile::ThreadState state) {
  constexpr std::array kNames{"running", "waiting for a CPU", "sleeping", "in disk wait",
                              "stopped"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string source_location(const profile::Frame& frame) {
  return frame.line == 0 ? frame.file : fmt::format("{}:{}", frame.file, frame.line);
}

std::vector<std::string> thread_labels(const std::vector<profile::Thread>& threads) {
  std::map<std::pair<profile::ProcessId, std::string_view>, int> uses;
  for (const profile::Thread& thread : threads) ++uses[{thread.process, thread.name}];
  std::vector<std::string> labels;
  labels.reserve(threads.size());
  for (const profile::Thread& thread : threads) {
    if (thread.name.empty()) {
      labels.push_back(fmt::format("thread {}", thread.tid));
    } else if (uses[{thread.process, thread.name}] > 1) {
      labels.push_back(fmt::format("thread {} [{}]", thread.name, thread.tid));
    } else {
      labels.push_back("thread " + thread.name);
    }
  }
  return labels;
}

std::optional<std::string> process_label(const profile::RecordingReader& reader,
                                         profile::ThreadId thread) {
  if (reader.processes().size() < 2) return std::nullopt;
  return fmt::format("process {}", reader.processes()[reader.threads()[thread].process].pid);
}

std::string process_kind(const std::vector<profile::Process>& processes, profile::ProcessId id) {
  const profile::Process& process = processes[id];
  const auto mentions = [&](std::string_view text) {
    return std::ranges::any_of(process.command, [&](const std::string& word) {
      return word.find(text) != std::string::npos;
    });
  };
  // A fork has its parent's command.
  if (std::ranges::any_of(processes,
                          [&](const profile::Process& other) {
                            return other.pid == process.parent_pid &&
                                   other.command == process.command;
                          }) ||
      mentions("spawn_main") || mentions("popen_loky"))
    return "worker";
  if (mentions("resource_tracker")) return "resource tracker";
  if (mentions("multiprocessing.forkserver")) return "fork server";
  // Without a script, the module is named, and without either, the interpreter.
  const auto& words = process.command;
  auto chosen =
      std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(".py"); });
  if (const auto option = std::ranges::find(words, "-m");
      chosen == words.end() && option != words.end())
    chosen = option + 1;
  if (chosen != words.end()) return std::string(short_path(*chosen));
  return std::string(process.command.empty() ? "process" : short_path(process.command.front()));
}

std::string process_role(const std::vector<profile::Process>& processes, profile::ProcessId id) {
  return fmt::format("{} {}", process_kind(processes, id), processes[id].pid);
}

std::vector<std::string> label_recordings(std::span<const NamedHeader> recordings) {
  std::set<std::string_view> jobs;
  for (const NamedHeader& recording : recordings) {
    if (recording.header.placement) jobs.insert(recording.header.placement->job);
  }
  std::vector<std::string> labels;
  std::map<std::string, int> uses;
  for (const auto& [header, file_name] : recordings) {
    if (!header.placement) {
      labels.push_back(file_name);
    } else if (jobs.size() > 1) {
      labels.push_back(
          fmt::format("job {} rank {}", header.placement->job, header.placement->rank));
    } else {
      labels.push_back(fmt::format("rank {}", header.placement->rank));
    }
    ++uses[labels.back()];
  }
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (recordings[index].header.placement && uses[labels[index]] > 1) {
      labels[index] += fmt::format(" [{}]", recordings[index].file_name);
    }
  }
  return labels;
}

}  // namespace pysample::analysis
