#include "dump.hpp"

#include <unistd.h>

#include "arguments.hpp"
#include "live_job.hpp"
#include "messages.hpp"
#include "output_options.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kDumpHelp = R"(Usage: pysample dump --pid PID [--locals] [--json]

Prints where a program is now: the Python and native stack of each thread, innermost first. Given
the pid of mpiexec, it groups this host's ranks by where they are.

Examples:
  pysample dump --pid 12345 --locals
  pysample dump --pid $(pgrep -n mpiexec)
)";

// Only the last sample is printed. The earlier ticks give time to find children and to load unwind
// tables.
constexpr auto kInterval = 30ms;
constexpr auto kDuration = 120ms;

class Locals {
 public:
  void keep(pid_t tid, const std::vector<cpython::FrameLocals>& frames) {
    auto& kept = by_thread_[tid];
    kept.clear();
    for (const cpython::FrameLocals& frame : frames) {
      reporting::Variables& variables =
          kept.emplace_back(frame.function, reporting::Variables()).second;
      for (const auto& [name, value] : frame.variables) variables.emplace_back(name, value);
    }
  }

  [[nodiscard]] const reporting::Variables* find(const analysis::ThreadSnapshot& thread,
                                                 std::size_t index) const {
    const auto kept = by_thread_.find(static_cast<pid_t>(thread.thread.tid));
    if (kept == by_thread_.end() || thread.frames[index].kind != profile::FrameKind::Python)
      return nullptr;
    const auto inner = static_cast<std::size_t>(
        std::ranges::count(std::span(thread.frames).subspan(index + 1), profile::FrameKind::Python,
                           &profile::Frame::kind));
    const bool matches =
        inner < kept->second.size() && kept->second[inner].first == thread.frames[index].name;
    return matches ? &kept->second[inner].second : nullptr;
  }

 private:
  // Each thread's function names and variables, innermost frame first.
  std::map<pid_t, std::vector<std::pair<std::string, reporting::Variables>>> by_thread_;
};

}  // namespace

int run_dump(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("pid,p", takes("PID"), "a Python process, or one that has started some");
  add("locals,l", "also show arguments and local variables");
  add("json,j", "print JSON");
  add("no-native", "leave out native frames");
  add("no-subprocesses", "leave out the children of a Python process");
  add("nonblocking", "never stop a thread: a running one then has no native frames");
  add("native,n", "the default; accepted for py-spy's users, like the next");
  add("subprocesses,s", "the default");
  const auto arguments = Arguments::with_command(args, options, kDumpHelp);
  if (!arguments) return 0;
  if (!arguments->has("pid") || !arguments->operands().empty())
    throw UsageError("name a running process, as in --pid 12345");

  LiveJob job;
  Locals locals;
  capture::Options& sampling = job.request.sampling;
  sampling.interval = kInterval;
  sampling.gpus = capture::Options::Gpus::Never;
  sampling.native = !arguments->has("no-native");
  sampling.nonblocking = arguments->has("nonblocking");
  if (arguments->has("locals"))
    sampling.on_locals = [&](pid_t tid, const auto& frames) { locals.keep(tid, frames); };
  job.request.duration = kDuration;
  job.request.sampling.finds_children = !arguments->has("no-subprocesses");
  job::record_process(arguments->pid_or_command(), job.request, job);
  job.say_problems();

  std::vector<analysis::ProcessSnapshot> snapshots;
  for (const auto* recording : job.update()) {
    std::ranges::move(recording->snapshots(), std::back_inserter(snapshots));
  }
  if (snapshots.empty()) return 1;
  std::vector<const analysis::ProcessSnapshot*> all;
  all.reserve(snapshots.size());
  for (const auto& snapshot : snapshots) all.push_back(&snapshot);
  const auto groups = analysis::group_alike(all);
  const analysis::Waits waits = analysis::find_waits(all);
  const auto variables = [&](const analysis::ThreadSnapshot& thread, std::size_t index) {
    return locals.find(thread, index);
  };
  reporting::TextPage page = page_for(STDOUT_FILENO);
  reporting::write_dump(groups, waits, variables, page);
  write_text("-",
             arguments->has("json") ? reporting::dump_json(groups, waits, variables) : page.text());
  return 0;
}

}  // namespace pysample::cli
