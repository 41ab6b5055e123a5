#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi_text.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/dump.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using analysis::ThreadSnapshot;

// A frame that repeats, as in a recursion, is printed this many times, and the rest are counted.
constexpr std::size_t kMaxRepeats = 3;
// Of the tasks or greenlets at one place, this many different names are printed.
constexpr std::size_t kMaxSuspendedNames = 3;
constexpr std::size_t kMaxGroups = 256;
// A job's size comes from its environment, which is not to be trusted.
constexpr std::uint32_t kMaxRanks = 1 << 22;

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
      thread.frames, [&](std::size_t index) { return thread.variables_at(index); }, page);
}

void write_group(const analysis::Group& group, const Dump& dump, TextPage& page) {
  const analysis::ProcessSnapshot& process = *group.first;
  page.heading(fmt::format(
      "{}rocess {}{}{}{}: {}", process.rank ? fmt::format("Rank {}, p", *process.rank) : "P",
      process.process.pid, dump.is_whole_job ? " on " + process.host : "",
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

// A rank that has died has left no trace of its host, but that host then has fewer ranks.
std::string missing_sentence(const DumpPart& part, const Dump& dump) {
  std::size_t most = 0;
  for (const auto& [host, count] : part.ranks_by_host) most = std::max(most, count);
  std::set<std::string> emptier;
  for (const auto& [host, count] : part.ranks_by_host) {
    if (count < most) emptier.insert(fmt::format("{} has {}", host, count));
  }
  const std::string text =
      fmt::format("No Python process of {} was found.", analysis::listed("rank", part.missing));
  return emptier.empty() || !dump.silent_hosts.empty()
             ? text
             : fmt::format("{} Where other hosts have {}, {}.", text,
                           analysis::counted(most, "rank"), analysis::names_text(emptier));
}

void write_headlines(const DumpPart& part, const Dump& dump, TextPage& page) {
  for (const analysis::Group& group : first_of(part.groups, kMaxGroups)) {
    if (dump.signal) page.paragraph(signal_sentence(*dump.signal, *group.first), "");
    if (dump.is_whole_job) {
      page.paragraph(group.headline() + ", on " + analysis::names_text(group.hosts), "");
    } else if (dump.processes.size() > 1) {
      page.paragraph(group.headline(), "");
    }
  }
  if (part.groups.size() > kMaxGroups)
    page.paragraph(
        fmt::format("and {} more groups, which --json has", part.groups.size() - kMaxGroups), "");
  if (!part.missing.empty()) page.paragraph(missing_sentence(part, dump), "");
}

}  // namespace

std::vector<DumpPart> parts_of(const Dump& dump) {
  std::map<std::pair<bool, std::string>, std::vector<const analysis::ProcessSnapshot*>> by_job;
  for (const analysis::ProcessSnapshot& process : dump.processes)
    by_job[{!process.rank, process.job}].push_back(&process);
  std::vector<DumpPart> parts;
  for (const auto& [key, processes] : by_job) {
    DumpPart& part = parts.emplace_back(
        DumpPart{key.second, analysis::group_alike(processes), analysis::find_waits(processes)});
    std::set<std::uint32_t> found;
    std::uint32_t size = 0;
    for (const analysis::ProcessSnapshot* process : processes) {
      if (process->rank && found.insert(*process->rank).second) ++part.ranks_by_host[process->host];
      size = std::max(size, process->world_size.value_or(0));
    }
    for (std::uint32_t rank = 0; dump.is_whole_job && rank < std::min(size, kMaxRanks); ++rank) {
      if (!found.contains(rank)) part.missing.push_back(rank);
    }
  }
  return parts;
}

void write_dump(const Dump& dump, TextPage& page) {
  if (!dump.silent_hosts.empty()) {
    page.paragraph(fmt::format("No answer from {}. A host that is frozen, out of memory or cut off "
                               "holds up the whole job.",
                               analysis::names_text(dump.silent_hosts)),
                   "");
  }
  const std::vector<DumpPart> parts = parts_of(dump);
  const bool has_titles = std::ranges::count_if(parts, [](const DumpPart& part) {
                            return !part.ranks_by_host.empty();
                          }) > 1;
  const auto title_of = [](const DumpPart& part) {
    return part.ranks_by_host.empty() ? "Without a rank" : "Launch " + part.job;
  };
  for (const DumpPart& part : parts) {
    if (has_titles) page.heading(title_of(part));
    write_headlines(part, dump, page);
    if (has_titles) write_waits(part.waits, "", page);
  }
  if (!has_titles && !parts.empty()) write_waits(parts.front().waits, "", page);
  if (dump.moved > 0) {
    page.line("");
    page.paragraph(fmt::format("{} moved on while the hosts were read, each at its own moment. To "
                               "see why a job is slow, use `record --job`.",
                               analysis::counted(dump.moved, "waiting rank")),
                   "");
  }
  for (const DumpPart& part : parts) {
    if (has_titles) page.heading(title_of(part) + ": the stacks");
    for (const analysis::Group& group : first_of(part.groups, kMaxGroups))
      write_group(group, dump, page);
  }
}

}  // namespace pysample::reporting
