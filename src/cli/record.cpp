#include "record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "messages.hpp"
#include "pysample/capture/memory_tables.hpp"
#include "pysample/collector/allocation_table.hpp"
#include "pysample/collector/mpi_table.h"
#include "pysample/export/output_file.hpp"
#include "record_messages.hpp"
#include "refusals.hpp"
#include "remote/job_recording.hpp"

namespace pysample::cli {
namespace {

// The name that the user gave, since the one that failed may be a trial file's.
std::filesystem::path given_output(const job::OutputPlan& plan) {
  if (!plan.stem.empty()) return plan.folder / (plan.stem + plan.suffixes.front());
  return plan.folder.empty() ? "./" : plan.folder;
}

std::filesystem::path collector_path(const char* name) {
  std::error_code unknown;
  const auto binary = std::filesystem::read_symlink("/proc/self/exe", unknown);
  return (binary.parent_path() / PYSAMPLE_COLLECTOR_FOLDER / name).lexically_normal();
}

std::string required_path(const char* name, std::string_view option) {
  std::error_code unknown;
  std::string library = collector_path(name);
  if (!std::filesystem::exists(library, unknown)) {
    throw UserError(fmt::format("{} needs {}, which is missing; install pysample again", option,
                                shell_word(library)));
  }
  return library;
}

// Points ITT and NVTX at pysample's collector, except where the user has set the variable already.
// NVTX gets it only on request: once any collector listens, the nvtx package keeps the name of
// every range for ever, so the program's memory can grow without bound.
void offer_collector(const RecordOptions& options) {
  constexpr const char* kName = "libpysample_tasks.so";
  std::error_code unknown;
  if (options.collects_itt && std::filesystem::exists(collector_path(kName), unknown))
    ::setenv("INTEL_LIBITTNOTIFY64", collector_path(kName).c_str(), 0);
  if (options.collects_nvtx)
    ::setenv("NVTX_INJECTION64_PATH", required_path(kName, "--nvtx").c_str(), 0);
}

std::string preloadable_path(const char* name, std::string_view option) {
  std::string library = required_path(name, option);
  if (library.find_first_of(" :") != std::string::npos) {
    throw UserError(fmt::format(
        "{} cannot preload {}, since LD_PRELOAD takes no path with a space or a colon; install "
        "pysample in another folder",
        option, shell_word(library)));
  }
  return library;
}

std::string variable_or_empty(const char* name) {
  const char* given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): one thread yet.
  return given != nullptr ? given : "";
}

std::shared_ptr<capture::MemoryTables> offer_memory_tables() {
  try {
    auto tables = std::make_shared<capture::MemoryTables>();
    ::setenv(collector::kTablesVariable, tables->address().c_str(), 1);
    return tables;
  } catch (const std::system_error& error) {
    throw UserError(fmt::format(
        "--memory cannot make its file in memory: {}. It needs Linux 3.17 or Red Hat's 3.10, and "
        "a `ulimit -f` of at least 32 MB; or record without the flag",
        error.code().message()));
  }
}

// The MPI layer comes after the user's own preloads, since some of those must be the first. The
// memory layer must come before an allocator to see its calls, but not before a sanitizer, whose
// reports would then name the layer as every block's owner.
void preload_layers(const capture::Options& options) {
  if (!options.expects_mpi_layer && !options.expects_memory_layer) return;
  const std::string others = variable_or_empty("LD_PRELOAD");
  std::vector<std::string> libraries;
  if (!others.empty()) libraries.push_back(others);
  if (options.expects_mpi_layer)
    libraries.push_back(preloadable_path(PYSAMPLE_MPI_LAYER_NAME, "--mpi"));
  if (options.expects_memory_layer) {
    const bool has_sanitizer = others.find("san.so") != std::string::npos ||
                               others.find("libclang_rt") != std::string::npos;
    libraries.insert(has_sanitizer ? libraries.end() : libraries.begin(),
                     preloadable_path(collector::kMemoryLayerName, "--memory"));
  }
  ::setenv("LD_PRELOAD", fmt::to_string(fmt::join(libraries, ":")).c_str(), 1);
  // collector/any_child.h says why. Of two values for an option, the later one counts.
  ::setenv("ASAN_OPTIONS",
           ("verify_asan_link_order=0:" + variable_or_empty("ASAN_OPTIONS")).c_str(), 1);
}

}  // namespace

int run_record(const std::vector<std::string>& args) {
  auto options = parse_record_options(args);
  if (!options) return 0;
  RecordMessages messages(*options);
  options->request.progress = messages.shows_progress();
  try {
    if (options->job) {
      record_job(*options->job, options->request, messages, {});
      return messages.wrote_outputs() ? 0 : 1;
    }
    if (options->pid != 0) {
      job::record_process(options->pid, options->request, messages);
      return messages.wrote_outputs() ? 0 : 1;
    }
    offer_collector(*options);
    capture::Options& sampling = options->request.sampling;
    preload_layers(sampling);
    if (sampling.expects_memory_layer) sampling.memory_tables = offer_memory_tables();
    const job::Exit exit = job::record_command(options->command, options->request, messages);
    if (exit.signal != 0) job::die_by(exit.signal);
    return exit.status;
  } catch (const job::LaunchError& error) {
    give_up(explain(error, options->command.front()));
    return exit_status_of(error);
  } catch (const std::filesystem::filesystem_error& error) {
    give_up(exporting::explain_write_error(given_output(options->request.output),
                                           error.code().value()));
    return 1;
  }
}

}  // namespace pysample::cli
