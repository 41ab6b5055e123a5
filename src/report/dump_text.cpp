#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi_text.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::reporting {
namespace {

using analysis::ThreadSnapshot;

// A frame that repeats, as in a recursion, is printed this many times, and the rest are counted.
constexpr std::size_t kMaxRepeats = 3;

bool is_idle_helper(const ThreadSnapshot& thread) {
  return thread.sample.state == profile::ThreadState::Sleeping &&
         std::ranges::count(thread.frames, profile::FrameKind::Python, &profile::Frame::kind) == 0;
}

void write_frames(const ThreadSnapshot& thread, const FindVariables& variables, TextPage& page) {
  const auto& frames = thread.frames;
  std::size_t repeats = 0;
  for (std::size_t index = frames.size(); index-- > 0;) {
    if (++repeats <= kMaxRepeats) {
      page.line("    " + analysis::frame_label(frames[index]));
      if (const Variables* own = variables(thread, index)) {
        for (const auto& [name, value] : *own)
          page.line(fmt::format("        {} = {}", name, value));
      }
    }
    if (index > 0 && frames[index - 1] == frames[index]) continue;
    if (repeats > kMaxRepeats) page.line(fmt::format("    [{} more times]", repeats - kMaxRepeats));
    repeats = 0;
  }
}

}  // namespace

void write_dump(const std::vector<analysis::Group>& groups, const analysis::Waits& waits,
                const FindVariables& variables, TextPage& page) {
  for (const analysis::Group& group : groups) {
    if (groups.size() > 1 || group.pids.size() > 1) page.paragraph(group.headline(), "");
  }
  write_waits(waits, "", page);
  for (const analysis::Group& group : groups) {
    const analysis::ProcessSnapshot& process = *group.first;
    page.heading(fmt::format(
        "{}rocess {}{}, Python {}: {}",
        process.rank ? fmt::format("Rank {}, p", *process.rank) : "P", process.process.pid,
        group.pids.size() > 1 ? fmt::format(" (and {} alike)", group.pids.size() - 1) : "",
        process.process.python, fmt::join(process.process.command, " ")));
    for (const ThreadSnapshot& thread : process.threads) {
      const std::string title =
          fmt::format("  Thread {} \"{}\": {}{}", thread.thread.tid, thread.thread.name,
                      analysis::state_name(thread.sample.state),
                      thread.sample.holds_gil ? ", holds the GIL" : "");
      if (is_idle_helper(thread) && !thread.frames.empty() && &thread != process.threads.data()) {
        page.line(fmt::format("{} in {}", title, analysis::frame_label(thread.frames.front())));
      } else {
        page.line(title);
        write_frames(thread, variables, page);
      }
    }
  }
}

}  // namespace pysample::reporting
