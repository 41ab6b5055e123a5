#include "dump.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <mutex>

#include "arguments.hpp"
#include "core_messages.hpp"
#include "dump_suspended.hpp"
#include "live_job.hpp"
#include "messages.hpp"
#include "output_options.hpp"
#include "pysample/job/record_core.hpp"
#include "pysample/report/dump.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kDumpHelp =
    R"(Usage: pysample dump (--pid PID | --core FILE) [--locals] [--json]

Prints where a program is now, or where it crashed: the Python and native stack of each thread,
innermost first, and then its suspended asyncio tasks and parked greenlets. Given the pid of
mpiexec, it groups this host's ranks by where they are.

Examples:
  pysample dump --pid 12345 --locals
  pysample dump --pid $(pgrep -n mpiexec)
  pysample dump --core core.12345 --locals
)";

// Only the last sample is printed. The earlier ticks give time to find children and to load unwind
// tables.
constexpr auto kInterval = 30ms;
constexpr auto kDuration = 120ms;

class Locals {
 public:
  void keep(pid_t tid, const std::vector<cpython::FrameLocals>& frames) {
    const std::scoped_lock lock(mutex_);
    auto& kept = by_thread_[tid];
    kept.clear();
    for (const cpython::FrameLocals& frame : frames)
      kept.emplace_back(frame.function, variables_of(frame));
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
  std::mutex mutex_;  // Several threads take samples.
  // Each thread's function names and variables, innermost frame first.
  std::map<pid_t, std::vector<std::pair<std::string, reporting::Variables>>> by_thread_;
};

reporting::DumpSignal signal_to_report(const os::CoreSignal& signal) {
  // These are the signals that make a core. Old C libraries have no function for their names.
  static const std::map<int, std::string> names{
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"}, {SIGILL, "SIGILL"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"}, {SIGTRAP, "SIGTRAP"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  const auto name = names.find(signal.number);
  return {signal.number,
          name != names.end() ? name->second : fmt::format("signal {}", signal.number),
          ::strsignal(signal.number), static_cast<std::uint64_t>(signal.tid), signal.address};
}

void add_facts_of_core(const capture::CoreTarget& core, bool with_locals, reporting::Dump& dump) {
  if (const auto& signal = core.space->core().notes().signal)
    dump.signal = signal_to_report(*signal);
  dump.warnings = core_warnings(core);
  if (!core.no_python)
    SuspendedCollector(dump, with_locals).add(*dump.groups.front().first, *core.target);
}

// Sampling is over by now, so the search holds up no thread however long it takes.
void add_suspended_of_live_job(bool with_locals, reporting::Dump& dump) {
  SuspendedCollector collector(dump, with_locals);
  for (const analysis::Group& group : dump.groups) {
    const auto found =
        capture::inspect(static_cast<pid_t>(group.first->process.pid), {.native = false});
    if (const auto* target = std::get_if<std::shared_ptr<capture::Target>>(&found))
      collector.add(*group.first, **target);
  }
}

void print_dump(const reporting::Dump& dump, bool as_json) {
  reporting::TextPage page = page_for(STDOUT_FILENO);
  if (!as_json) reporting::write_dump(dump, page);
  write_text("-", as_json ? reporting::dump_json(dump) : page.text());
  for (const std::string& warning : dump.warnings) warn(warning);
}

}  // namespace

int run_dump(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("pid,p", takes("PID"), "a Python process, or one that has started some");
  add("core", takes("FILE"), "the core file of a Python process");
  add("locals,l", "also show arguments and local variables");
  add("json,j", "print JSON");
  add("no-native", "leave out native frames");
  add("no-subprocesses", "leave out the children of a Python process");
  add("nonblocking", "never stop a thread: a running one then has no native frames");
  add("native,n", "the default; accepted for py-spy's users, like the next");
  add("subprocesses,s", "the default");
  const auto arguments = Arguments::with_command(args, options, kDumpHelp);
  if (!arguments) return 0;
  if (arguments->has("pid") == arguments->has("core") || !arguments->operands().empty()) {
    throw UsageError(
        "name either a running process, as in --pid 12345, or a core file, as in --core FILE");
  }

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
  std::optional<capture::CoreTarget> core;
  if (arguments->has("core")) {
    core = capture::open_core(arguments->text("core"));
    job::record_core(*core, job.request, job);
  } else {
    job::record_process(arguments->pid_or_command(), job.request, job);
  }
  job.say_problems();

  std::vector<analysis::ProcessSnapshot> snapshots;
  for (const auto* recording : job.update()) {
    std::ranges::move(recording->snapshots(), std::back_inserter(snapshots));
  }
  if (snapshots.empty()) return 1;
  std::vector<const analysis::ProcessSnapshot*> all;
  all.reserve(snapshots.size());
  for (const auto& snapshot : snapshots) all.push_back(&snapshot);
  reporting::Dump dump{.groups = analysis::group_alike(all),
                       .waits = analysis::find_waits(all),
                       .variables = [&](const analysis::ThreadSnapshot& thread, std::size_t index) {
                         return locals.find(thread, index);
                       }};
  if (core) {
    add_facts_of_core(*core, arguments->has("locals"), dump);
  } else {
    add_suspended_of_live_job(arguments->has("locals"), dump);
  }
  print_dump(dump, arguments->has("json"));
  return 0;
}

}  // namespace pysample::cli
