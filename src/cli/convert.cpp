#include "convert.hpp"

#include <fmt/format.h>

#include "messages.hpp"
#include "outputs.hpp"
#include "pysample/export/output_file.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConvertHelp = R"(Usage: pysample convert PATH... [-f FORMAT] -o OUT

Writes profiles in another format. A PATH is a recording, a cProfile file, collapsed stacks,
speedscope JSON or a folder of them; several are merged.

Examples:
  pysample convert out.prof -o out.json            for speedscope
  pysample convert profiles/ -o all.prof           all ranks in one pstats file
  pysample convert killed.prof -o finished.prof    a normal pstats file from an unfinished one
  pysample convert out.prof --cpu -f collapsed -o -
)";

constexpr std::string_view kFlameHelp = R"(Usage: pysample flame PATH... [-o flame.svg]

Draws a flame graph to open in a browser. A PATH is a recording, a cProfile file, collapsed stacks,
speedscope JSON or a folder of them; several are merged.

Examples:
  pysample flame out.prof
  pysample flame profiles/ --by-rank -o ranks.svg
  pysample flame profiles/ --rank 2 --from 10 --to 20 --no-native
  pysample flame out.prof --memory
)";

// A folder stands for the file `default_name` in it.
fs::path output_path(const Arguments& arguments, std::string_view default_name) {
  const fs::path path = arguments.text("output");
  if (arguments.has("output") && path.empty()) throw UsageError("-o needs a file name");
  std::error_code unknown;
  return !path.has_filename() || fs::is_directory(path, unknown) ? path / default_name : path;
}

// In `convert -o r/*.prof`, the output's name has been forgotten, and the shell has put the first
// of the files in its place. A script that writes one file again and again must go on working, so
// this looks for the marks of a wildcard: the inputs follow the output, in order, and have its
// folder or its name.
void refuse_forgotten_output(const Words& args, const Arguments& arguments, const Output& output) {
  Words files = arguments.operands();
  files.insert(files.begin(), arguments.text("output"));
  const fs::path next = files[1];
  const bool is_wildcard =
      std::search(args.begin(), args.end(), files.begin(), files.end()) != args.end() &&
      std::ranges::is_sorted(files) && next != output.path &&
      next.extension() == output.path.extension() &&
      (next.parent_path() == output.path.parent_path() ||
       next.filename() == output.path.filename());
  if (is_wildcard && holds_recording(output.path))
    refuse_output(output, "its recording would be lost");
}

void add_memory_options(po::options_description& options) {
  auto add = options.add_options();
  add("memory", "weigh stacks by the bytes held at the peak; needs `record --memory`");
  add("bytes", takes("KIND"), "the same, for peak, live (held at the end) or allocated");
}

profile::AllocatedFigure parse_bytes(const Arguments& arguments,
                                     const std::vector<Output>& outputs) {
  if (!arguments.has("bytes") && !arguments.has("memory")) return nullptr;
  for (const Output& output : outputs) {
    if (output.format != Format::FlameGraph && output.format != Format::Collapsed &&
        output.format != Format::Pprof) {
      throw UsageError(
          fmt::format("{} holds only times; for bytes, choose flamegraph, collapsed or pprof",
                      name_of(output.format)));
    }
  }
  for (const char* option : {"cpu", "gil", "threads", "thread", "task", "by-task"}) {
    if (arguments.has(option))
      throw UsageError(
          fmt::format("allocations have no thread, state or task; leave out --{}", option));
  }
  const std::string kind = arguments.has("bytes") ? arguments.text("bytes") : "peak";
  if (kind == "peak") return &profile::Allocated::peak_bytes;
  if (kind == "live") return &profile::Allocated::live_bytes;
  if (kind == "allocated") return &profile::Allocated::allocated_bytes;
  throw UsageError("--bytes takes peak, live or allocated, not " + shell_word(kind));
}

void write(const Arguments& arguments, const std::vector<Output>& outputs) {
  const Words& paths = arguments.operands();
  analysis::View view = parse_input_view(arguments);
  view.bytes = parse_bytes(arguments, outputs);
  write_outputs({paths.begin(), paths.end()}, outputs, view);
  for (const Output& output : outputs) {
    if (exporting::is_stream(output.path)) continue;
    say(fmt::format("wrote {} ({})", shell_word(output.path.native()), name_of(output.format)));
  }
}

}  // namespace

int run_convert(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("output,o", takes("OUT"), "the file to write; - is stdout");
  add("format,f", takes_many("FORMAT"), kFormatHelp);
  add_memory_options(options);
  const auto arguments = Arguments::with_paths(args, options.add(input_options()), kConvertHelp);
  if (!arguments) return 0;
  if (!arguments->has("output")) throw UsageError("name the file to write, as in -o out.json");

  const Words names = arguments->texts("format");
  const std::vector<Format> chosen = choose_formats(names, arguments->text("output"));
  const fs::path output =
      output_path(*arguments, fmt::format("profile{}", extension_of(chosen[0])));
  if (exporting::is_stream(output) && (chosen.size() > 1 || (names.empty() && output == "-"))) {
    throw UsageError("a pipe takes exactly one format; choose it with -f");
  }
  refuse_forgotten_output(args, *arguments, {chosen[0], output});
  write(*arguments, name_outputs(chosen, output));
  return 0;
}

int run_flame(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  options.add_options()("output,o", takes("OUT"),
                        "the file to write (default: flame.svg); - is stdout");
  add_memory_options(options);
  if (const auto arguments =
          Arguments::with_paths(args, options.add(input_options()), kFlameHelp)) {
    write(*arguments, {{Format::FlameGraph, output_path(*arguments, "flame.svg")}});
  }
  return 0;
}

}  // namespace pysample::cli
