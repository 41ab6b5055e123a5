#include "record_options.hpp"

#include <algorithm>

#include <fcntl.h>
#include "arguments.hpp"
#include "messages.hpp"
#include "pysample/export/output_file.hpp"
#include "pysample/export/prof_file.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultRate = 100;

constexpr std::string_view kRecordHelp =
    R"(Usage: pysample record [options] (--pid PID | --job ID | -- COMMAND...)

Samples a Python program and its child processes: wall clock, all threads, Python and native
stacks. Each MPI rank gets a file of its own, with job and rank in its name.

Examples:
  pysample record -o out.prof -- python x.py
  pysample record --pid 12345 -d 30 -o flame.svg
  pysample record --job 4711 -d 30 -o profiles/                  a running Slurm job
  mpiexec -np 16 pysample record -o profiles/ -- python x.py
  pysample record -o profiles/ -- mpiexec -np 16 python x.py     the ranks on this host
)";

po::options_description record_options() {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("pid,p", takes("PID"), "attach to this process, until it ends or Ctrl-C");
  add_job_options(options);
  add("output,o", takes("OUT"), "the file to write, or DIR/ for default names in that folder");
  add("format,f", takes_many("FORMAT"), kFormatHelp);
  add("rate,r", takes("HZ"), "samples a second (default: 100, and fewer on crowded cores)");
  add("duration,d", takes("S"), "stop sampling after S seconds; a launched program runs on");
  add("no-subprocesses", "leave out the children of a Python process");
  add("nonblocking", "never stop a thread: a running one then has no native frames");
  add("async", "also show where suspended asyncio tasks wait (Python 3.14 and later)");
  add("mpi", "also record MPI's peers, calls and bytes, by a library loaded into the program");
  add("memory", "also sample allocations, by line, by a library loaded into the program");
  add("gpu", "record the GPUs from the start, rather than once the program has opened one");
  add("no-gpu", "never record them");
  add("nvtx", "also record NVTX ranges as named tasks, by a library loaded into the program");
  add("no-tasks", "do not collect the ITT tasks of a launched program");
  add("ready-fd", takes("FD"),
      "with --pid: once sampling runs, write the file's name to this descriptor and close it");
  add("quiet,q", "print only warnings and errors");
  add("native,n", "the default; accepted for py-spy's users, like the next two");
  add("idle,i", "the default");
  add("subprocesses,s", "the default");
  return options;
}

void refuse_to_destroy_inputs(const Output& output, const Words& command) {
  std::error_code unknown;
  if (!fs::is_regular_file(output.path, unknown)) return;
  for (const std::string& word : command) {
    if (fs::equivalent(word, output.path, unknown)) refuse_output(output, "the command uses it");
  }
  if (output.format != Format::Pstats && holds_recording(output.path)) {
    refuse_output(output, "its recording would be lost");
  }
}

job::OutputPlan plan_output(const fs::path& output, const std::vector<Format>& formats) {
  job::OutputPlan plan{.placeholder = exporting::unfinished_pstats()};
  std::error_code unknown;
  if (!output.has_filename() || fs::is_directory(output, unknown)) {
    plan.folder = output;
    plan.create_folder = !output.empty();
    for (const Format format : formats) plan.suffixes.emplace_back(extension_of(format));
  } else {
    plan.folder = output.parent_path();
    for (const Output& named : name_outputs(formats, output)) {
      plan.stem = named.path.filename();
      plan.stem.resize(plan.stem.size() - plan.suffixes.emplace_back(suffix_of(named.path)).size());
    }
  }
  if (const auto pstats = std::ranges::find(formats, Format::Pstats); pstats != formats.end()) {
    plan.recording = pstats - formats.begin();
  }
  return plan;
}

}  // namespace

std::optional<RecordOptions> parse_record_options(const std::vector<std::string>& args) {
  po::options_description options = record_options();
  options.add(view_options());
  const auto arguments = Arguments::with_command(args, options, kRecordHelp);
  if (!arguments) return std::nullopt;

  const fs::path output = arguments->text("output");
  if (arguments->has("output") && (output.empty() || exporting::is_stream(output))) {
    throw UsageError("-o needs a file or a folder; `pysample convert` can then write to a pipe");
  }
  RecordOptions chosen;
  chosen.job = job_address_in(*arguments);
  if (!chosen.job) chosen.pid = arguments->pid_or_command();
  chosen.command = arguments->operands();
  chosen.formats = choose_formats(arguments->texts("format"), output);
  chosen.view = parse_view(*arguments);
  chosen.quiet = arguments->has("quiet");
  chosen.collects_itt = !arguments->has("no-tasks");
  chosen.collects_nvtx = arguments->has("nvtx");
  if (chosen.collects_nvtx && chosen.command.empty()) {
    throw UsageError(
        "--nvtx loads a library as the program starts, so it needs a command; with --pid or --job, "
        "leave it "
        "out, and start the program with NVTX_INJECTION64_PATH set to libpysample_tasks.so");
  }
  chosen.ready_descriptor =
      static_cast<int>(arguments->number("ready-fd", 0, 1e6, "a descriptor's number").value_or(-1));
  if (chosen.ready_descriptor >= 0 &&
      (chosen.pid == 0 || ::fcntl(chosen.ready_descriptor, F_GETFD) < 0))
    throw UsageError("--ready-fd needs --pid and an open descriptor");
  for (const Output& named : name_outputs(chosen.formats, output)) {
    refuse_to_destroy_inputs(named, chosen.command);
  }
  job::Request& request = chosen.request;
  const double rate = arguments->number("rate", 0.1, 100'000, "0.1 to 100000 samples a second")
                          .value_or(kDefaultRate);
  request.sampling.interval = std::chrono::round<std::chrono::nanoseconds>(job::Seconds(1 / rate));
  request.has_budget = !arguments->has("rate");
  request.sampling.native = chosen.view.native;
  request.sampling.nonblocking = arguments->has("nonblocking");
  if (arguments->has("gpu")) request.sampling.gpus = capture::Options::Gpus::AtOnce;
  if (arguments->has("no-gpu")) request.sampling.gpus = capture::Options::Gpus::Never;
  request.sampling.asyncio = arguments->has("async");
  request.sampling.expects_mpi_layer = arguments->has("mpi");
  if (arguments->has("mpi") && chosen.command.empty()) {
    throw UsageError(
        "--mpi loads a library as the program starts, so it needs a command; with --pid or --job, "
        "leave it "
        "out, and the operands of mpi4py's calls are still read");
  }
  request.sampling.expects_memory_layer = arguments->has("memory");
  if (arguments->has("memory") && chosen.command.empty()) {
    throw UsageError(
        "--memory loads a library as the program starts, so it needs a command; with --pid or "
        "--job, leave "
        "it out, and the resident memory is still recorded");
  }
  if (arguments->has("duration") && arguments->text("duration") != "unlimited") {
    request.duration =
        job::Seconds(arguments->number("duration", 1e-6, 1e9, "seconds, such as 30").value_or(0));
  }
  request.sampling.finds_children = !arguments->has("no-subprocesses");
  request.wants = [view = chosen.view](const auto& placement) { return view.keeps(placement); };
  request.output = plan_output(output, chosen.formats);
  request.version = PYSAMPLE_VERSION;
  return chosen;
}

}  // namespace pysample::cli
