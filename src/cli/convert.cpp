#include "convert.hpp"

#include <fmt/core.h>

#include <boost/program_options/parsers.hpp>
#include <boost/program_options/positional_options.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <iostream>

#include "messages.hpp"
#include "outputs.hpp"
#include "pysample/formats/output_file.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;
namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr unsigned kHelpColumns = 100;

constexpr std::string_view kConvertHelp = R"(Usage: pysample convert PATH... [-f FORMAT] -o OUT

Writes profiles in another format. A PATH is a recording, a cProfile file or a folder of them;
several are merged.

Examples:
  pysample convert out.prof -o out.json            for speedscope
  pysample convert profiles/ -o all.prof           all ranks in one pstats file
  pysample convert killed.prof -o finished.prof    a normal pstats file from an unfinished one
  pysample convert out.prof --cpu -f collapsed -o -
)";

constexpr std::string_view kFlameHelp = R"(Usage: pysample flame PATH... [-o flame.svg]

Draws a flame graph to open in a browser. A PATH is a recording, a cProfile file or a folder of
them; several are merged.

Examples:
  pysample flame out.prof
  pysample flame profiles/ --by-rank -o ranks.svg
  pysample flame profiles/ --rank 2 --from 10 --to 20 --no-native
)";

// Empty if the user asked for help, which is then printed.
std::optional<po::variables_map> parse(const Words& args, po::options_description& options,
                                       std::string_view help) {
  options.add_options()("help,h", "show this help");
  options.add(view_options());
  po::options_description all;
  all.add(options).add_options()("path", po::value<Words>());
  po::positional_options_description positional;
  positional.add("path", -1);
  const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  po::variables_map values;
  po::store(po::command_line_parser(args).options(all).positional(positional).style(style).run(),
            values);
  if (values.count("help") > 0) {
    std::cout << help << '\n' << options;
    return std::nullopt;
  }
  if (values.count("path") == 0) throw UsageError("name a profile, or a folder of them, to read");
  return values;
}

// A folder stands for the file `default_name` in it.
fs::path output_path(const po::variables_map& values, std::string_view default_name) {
  const fs::path path = values["output"].as<std::string>();
  if (path.empty()) throw UsageError("-o needs a file name");
  std::error_code unknown;
  return !path.has_filename() || fs::is_directory(path, unknown) ? path / default_name : path;
}

void write(const po::variables_map& values, const std::vector<Output>& outputs) {
  const auto& words = values["path"].as<Words>();
  write_outputs({words.begin(), words.end()}, outputs, parse_view(values));
  for (const Output& output : outputs) {
    if (formats::is_stream(output.path)) continue;
    say(fmt::format("wrote {} ({})", shell_word(output.path.native()), name_of(output.format)));
  }
}

}  // namespace

int run_convert(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("output,o", po::value<std::string>()->value_name("OUT"), "the file to write; - is stdout");
  add("format,f", po::value<Words>()->value_name("FORMAT"), kFormatHelp);
  const auto values = parse(args, options, kConvertHelp);
  if (!values) return 0;
  if (values->count("output") == 0) throw UsageError("name the file to write, as in -o out.json");

  const Words names = values->count("format") > 0 ? (*values)["format"].as<Words>() : Words{};
  const fs::path given = (*values)["output"].as<std::string>();
  const std::vector<Format> chosen = choose_formats(names, given);
  const fs::path output = output_path(*values, fmt::format("profile{}", extension_of(chosen[0])));
  if (formats::is_stream(output) && (chosen.size() > 1 || (names.empty() && output == "-"))) {
    throw UsageError("a pipe takes exactly one format; choose it with -f");
  }
  write(*values, name_outputs(chosen, output));
  return 0;
}

int run_flame(const Words& args) {
  po::options_description options("Options", kHelpColumns);
  options.add_options()("output,o",
                        po::value<std::string>()->value_name("OUT")->default_value("flame.svg", ""),
                        "the file to write (default: flame.svg); - is stdout");
  if (const auto values = parse(args, options, kFlameHelp)) {
    write(*values, {{Format::FlameGraph, output_path(*values, "flame.svg")}});
  }
  return 0;
}

}  // namespace pysample::cli
