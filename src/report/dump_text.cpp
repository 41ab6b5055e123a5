#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi_text.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::reporting {
namespace {

using analysis::ThreadSnapshot;

// A frame that repeats, as in a recursion, is printed this many times, and the rest are counted.
constexpr std::size_t kMaxRepeats = 3;
// Of the tasks or greenlets at one place, this many different names are printed.
constexpr std::size_t kMaxSuspendedNames = 3;

bool is_idle_helper(const ThreadSnapshot& thread) {
  return thread.sample.state == profile::ThreadState::Sleeping &&
         std::ranges::count(thread.frames, profile::FrameKind::Python, &profile::Frame::kind) == 0;
}

void write_frames(std::span<const profile::Frame> frames, const VariablesAt& variables,
                  TextPage& page) {
  std::size_t repeats = 0;
  for (std::size_t index = frames.size(); index-- > 0;) {
    if (++repeats <= kMaxRepeats) {
      page.line("    " + analysis::frame_label(frames[index]));
      if (const Variables* own = variables(index)) {
        for (const auto& [name, value] : *own)
          page.line(fmt::format("        {} = {}", name, value));
      }
    }
    if (index > 0 && frames[index - 1] == frames[index]) continue;
    if (repeats > kMaxRepeats) page.line(fmt::format("    [{} more times]", repeats - kMaxRepeats));
    repeats = 0;
  }
}

std::string suspended_title(const SuspendedStack& stack) {
  std::vector<std::string> names;
  for (const std::string& name : stack.names) {
    std::string shown = fmt::format("\"{}\"", name);
    if (!names.empty() && names.back() == shown) continue;
    names.push_back(names.size() < kMaxSuspendedNames ? std::move(shown) : "...");
    if (names.size() > kMaxSuspendedNames) break;
  }
  const char* noun = stack.is_greenlet ? "greenlet" : "task";
  return fmt::format("  {} {}: {}",
                     stack.names.size() == 1 ? analysis::capitalised(noun)
                                             : analysis::counted(stack.names.size(), noun),
                     fmt::join(names, ", "), stack.is_greenlet ? "parked" : "suspended");
}

std::string signal_sentence(const DumpSignal& signal, const analysis::ProcessSnapshot& process) {
  return fmt::format("{} received {} ({}){} in thread {}",
                     process.rank ? fmt::format("rank {}", *process.rank)
                                  : fmt::format("process {}", process.process.pid),
                     signal.name, signal.description,
                     signal.address ? fmt::format(" for address {:#x}", *signal.address) : "",
                     signal.tid);
}

void write_thread(const ThreadSnapshot& thread, bool is_main, const Dump& dump, TextPage& page) {
  const bool has_signal = dump.signal && dump.signal->tid == thread.thread.tid;
  const std::string title = fmt::format(
      "  Thread {}{}: {}{}", thread.thread.tid,
      thread.thread.name.empty() ? "" : fmt::format(" \"{}\"", thread.thread.name),
      has_signal ? "received " + dump.signal->name : analysis::state_name(thread.sample.state),
      thread.sample.holds_gil ? ", holds the GIL" : "");
  if (is_idle_helper(thread) && !thread.frames.empty() && !is_main) {
    page.line(fmt::format("{} in {}", title, analysis::frame_label(thread.frames.front())));
    return;
  }
  page.line(title);
  write_frames(
      thread.frames, [&](std::size_t index) { return dump.variables(thread, index); }, page);
}

void write_group(const analysis::Group& group, const Dump& dump, TextPage& page) {
  const analysis::ProcessSnapshot& process = *group.first;
  page.heading(fmt::format(
      "{}rocess {}{}{}: {}", process.rank ? fmt::format("Rank {}, p", *process.rank) : "P",
      process.process.pid,
      group.pids.size() > 1 ? fmt::format(" (and {} alike)", group.pids.size() - 1) : "",
      process.process.python.empty() ? "" : ", Python " + process.process.python,
      fmt::join(process.process.command, " ")));
  std::vector<const ThreadSnapshot*> threads;
  for (const ThreadSnapshot& thread : process.threads) {
    const bool has_signal = dump.signal && dump.signal->tid == thread.thread.tid;
    threads.insert(has_signal ? threads.begin() : threads.end(), &thread);
  }
  for (const ThreadSnapshot* thread : threads)
    write_thread(*thread, thread == process.threads.data(), dump, page);
  for (const SuspendedStack& stack : dump.suspended_in(group)) {
    page.line(suspended_title(stack));
    write_frames(
        stack.frames, [&](std::size_t index) { return stack.variables_at(index); }, page);
  }
}

}  // namespace

void write_dump(const Dump& dump, TextPage& page) {
  for (const analysis::Group& group : dump.groups) {
    if (dump.signal) page.paragraph(signal_sentence(*dump.signal, *group.first), "");
    if (dump.groups.size() > 1 || group.pids.size() > 1) page.paragraph(group.headline(), "");
  }
  write_waits(dump.waits, "", page);
  for (const analysis::Group& group : dump.groups) write_group(group, dump, page);
}

}  // namespace pysample::reporting
