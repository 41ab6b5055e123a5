#include "dump.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "arguments.hpp"
#include "core_messages.hpp"
#include "dump_suspended.hpp"
#include "messages.hpp"
#include "output_options.hpp"
#include "pysample/job/record_core.hpp"
#include "pysample/report/dump.hpp"
#include "remote/job_dump.hpp"
#include "stack_reader.hpp"

namespace pysample::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kDumpHelp =
    R"(Usage: pysample dump (--pid PID | --job ID | --core FILE) [--locals] [--json]

Prints where a program is now, or where it crashed: the Python and native stack of each thread,
innermost first, and then its suspended asyncio tasks and parked greenlets. Given the pid of
mpiexec, it groups this host's ranks by where they are; given a Slurm job, those of all its hosts.

Examples:
  pysample dump --pid 12345 --locals
  pysample dump --pid $(pgrep -n mpiexec)
  pysample dump --job 4711
  pysample dump --core core.12345 --locals
)";

// Only the last sample is printed. The earlier ticks give time to find children and to load unwind
// tables.
constexpr auto kDuration = 120ms;
constexpr std::uint64_t kLeastTicks = 4;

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
    SuspendedCollector(dump, with_locals).add(dump.processes.front(), *core.target);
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
  add_job_options(options);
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
  const auto address = job_address_in(*arguments);
  if (!address &&
      (arguments->has("pid") == arguments->has("core") || !arguments->operands().empty())) {
    throw UsageError(
        "name either a running process, as in --pid 12345, a Slurm job, as in --job 4711, or a "
        "core file, as in --core FILE");
  }

  const bool with_locals = arguments->has("locals");
  StackReader reader(with_locals);
  capture::Options& sampling = reader.request.sampling;
  sampling.native = !arguments->has("no-native");
  sampling.nonblocking = arguments->has("nonblocking");
  sampling.finds_children = !arguments->has("no-subprocesses");
  reader.request.duration = kDuration;
  reporting::Dump dump;
  if (address) {
    dump = dump_job(*address, reader.request, with_locals);
  } else if (arguments->has("core")) {
    const capture::CoreTarget core = capture::open_core(arguments->text("core"));
    job::record_core(core, reader.request, reader);
    dump = reader.read();
    if (!dump.processes.empty()) add_facts_of_core(core, with_locals, dump);
  } else {
    reader.request.least_ticks = kLeastTicks;
    job::record_process(arguments->pid_or_command(), reader.request, reader);
    dump = reader.read();
    if (!reader.has_sampled_all())
      dump.warnings.emplace_back(
          "some processes are left out, since they ended or could not be read in time; run dump "
          "again");
    add_suspended(with_locals, dump);
  }
  reader.say_problems();
  if (dump.processes.empty()) return 1;
  print_dump(dump, arguments->has("json"));
  return 0;
}

}  // namespace pysample::cli
