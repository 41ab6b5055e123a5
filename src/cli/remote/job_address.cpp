#include "job_address.hpp"

#include <boost/program_options/parsers.hpp>

#include "../messages.hpp"

namespace pysample::cli {
namespace {

Words words_of_launcher(const std::string& text) {
  try {
    return po::split_unix(text);
  } catch (const std::runtime_error& error) {
    throw UsageError(std::string("--via cannot be split into words: ") + error.what() +
                     "; write a backslash as \\\\");
  }
}

}  // namespace

void add_job_options(po::options_description& options) {
  auto add = options.add_options();
  add("job", takes("ID"), "the Python processes of this running Slurm job, on all of its hosts");
  add("via", takes("'LAUNCHER'"), "with --job: reach the hosts by this command in place of srun");
  add("wait", takes("S"), "with --job: give up on a host that is silent this long (default: 3)");
}

std::optional<JobAddress> job_address_in(const Arguments& arguments) {
  constexpr double kDefaultWait = 3;
  if (!arguments.has("job")) {
    if (arguments.has("via") || arguments.has("wait"))
      throw UsageError("--via and --wait need --job ID");
    return std::nullopt;
  }
  if (arguments.has("pid") || arguments.has("core") || !arguments.operands().empty())
    throw UsageError("--job names the program, so leave out any process, core file or command");
  JobAddress address{
      arguments.text("job"), words_of_launcher(arguments.text("via")),
      job::Seconds(arguments.number("wait", 1, 3600, "1 to 3600 seconds").value_or(kDefaultWait))};
  // A launcher such as ssh hands its words to a shell.
  const bool is_plain = std::ranges::all_of(address.id, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_+.-[]").find(static_cast<char>(letter)) != std::string::npos;
  });
  if (address.id.empty() || address.id.starts_with('-') || !is_plain)
    throw UsageError("--job takes one job's id, such as 4711 or 4711_3; `squeue --me` lists yours");
  if (arguments.has("via") && address.launcher.empty())
    throw UsageError("--via takes a command, such as 'pdsh -w node[1-4]'");
  return address;
}

}  // namespace pysample::cli
