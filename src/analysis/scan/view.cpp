#include "pysample/analysis/view.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pysample::analysis {

using profile::FrameKind;
using profile::ThreadState;

bool View::keeps(const std::optional<profile::Placement>& placement) const {
  if (ranks.empty()) return true;
  return placement && std::ranges::any_of(ranks, [&](const RankRange& range) {
           return range.first <= placement->rank && placement->rank <= range.last;
         });
}

bool View::keeps(const profile::Thread& thread) const {
  return threads.empty() || std::ranges::any_of(threads, [&](const std::string& wanted) {
           return wanted == thread.name || wanted == std::to_string(thread.tid);
         });
}

std::optional<profile::Frame> View::show(profile::Frame frame) const {
  if (frame.kind == FrameKind::Task)
    return by_task ? std::optional(std::move(frame)) : std::nullopt;
  if ((!native && frame.is_native()) || hidden.match(frame)) return std::nullopt;
  if (by_function) frame.line = frame.first_line;
  return frame;
}

bool View::keeps(const profile::Sample& sample, bool has_python_frame) const {
  if (gil_only && !sample.holds_gil) return false;
  if (sample.state == ThreadState::Running) return true;
  // The idle helper threads of MPI and BLAS would otherwise outweigh the program.
  return !cpu_only && (has_python_frame || sample.state == ThreadState::WaitingForCpu);
}

bool View::is_root(const profile::Frame& frame) const {
  return !root_file.empty() && frame.kind == FrameKind::Python &&
         (frame.file == root_file || frame.file.ends_with('/' + root_file));
}

std::string View::describe() const {
  std::string text = cpu_only ? "on a CPU" : "wall clock";
  if (bytes == &profile::Allocated::peak_bytes) text = "memory held at each process's peak";
  if (bytes == &profile::Allocated::live_bytes) text = "memory held at the end";
  if (bytes == &profile::Allocated::allocated_bytes) text = "memory allocated in all";
  if (gil_only) text += ", holding the GIL";
  for (const auto& [first, last] : ranks)
    text +=
        first == last ? fmt::format(", rank {}", first) : fmt::format(", ranks {}-{}", first, last);
  for (const std::string& thread : threads) text += ", thread " + thread;
  for (const std::string& task : tasks) text += ", task " + task;
  for (const std::string& pattern : focus.expressions()) text += ", focus " + pattern;
  for (const std::string& pattern : hidden.expressions()) text += ", hiding " + pattern;
  if (!native) text += ", without native frames";
  if (!root_file.empty()) text += ", starting at " + root_file;
  if (from) text += fmt::format(", from {:g} s", profile::in_seconds(*from));
  if (to) text += fmt::format(", until {:g} s", profile::in_seconds(*to));
  return text + ", summed over threads";
}

bool View::filters_samples() const {
  return cpu_only || gil_only || !threads.empty() || !tasks.empty() || from || to || !focus.empty();
}

bool View::needs_recording() const {
  return cpu_only || gil_only || !threads.empty() || !tasks.empty() || from || to || !ranks.empty();
}

bool FocusMarks::includes(profile::StackId stack) {
  if (view_.focus.empty()) return true;
  while (by_frame_.size() < stacks_.frames.size())
    by_frame_.push_back(view_.focus.match(stacks_.frames[by_frame_.size()]));
  while (by_stack_.size() <= stack) {
    const profile::StackNode& node = stacks_.nodes[by_stack_.size()];
    by_stack_.push_back(by_stack_[node.parent] || by_frame_[node.frame]);
  }
  return by_stack_[stack];
}

}  // namespace pysample::analysis
