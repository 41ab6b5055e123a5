#include "report.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "input_notices.hpp"
#include "messages.hpp"
#include "outputs.hpp"
#include "pysample/formats/report.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHelp =
    R"(Usage: pysample report PATH... [--json | --tree | --bottom-up] [-o OUT]

Says why a job is slow: findings first, then where each rank's time went. A PATH is a recording, a
cProfile file, collapsed stacks or a folder of them. Files that are still growing are read too.

Examples:
  pysample report profiles/
  pysample report profiles/ --rank 2 --tree
  pysample report out.prof --json
)";

po::options_description report_options() {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("output,o", takes("OUT"), "the file to write (default: stdout); .json gives JSON");
  add("json", "print everything as JSON");
  add("tree", "print the call tree");
  add("bottom-up", "print the functions that take the time, with their callers beneath");
  add("rows", takes("N"), "rows in each table (default: 10)");
  return options;
}

}  // namespace

formats::Page page_for(int descriptor) {
  winsize size{};
  if (::ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return formats::Page();
  const char* no_colour = std::getenv("NO_COLOR");
  return formats::Page(std::clamp<std::size_t>(size.ws_col, 40, 120),
                       no_colour == nullptr || *no_colour == '\0');
}

void write_text(const fs::path& path, std::string_view text) {
  formats::OutputFile file(path);
  file.sink()(text);
  file.commit();
  if (!formats::is_stream(path)) say("wrote " + shell_word(path.native()));
}

std::string short_report(const fs::path& recording, const analysis::View& view) {
  formats::Page page = page_for(STDERR_FILENO);
  formats::write_short_report(formats::Inputs({recording}, view).report(), page);
  return page.text();
}

int run_report(const Words& args) {
  po::options_description options = report_options();
  const auto arguments = Arguments::with_paths(args, options.add(view_options()), kHelp);
  if (!arguments) return 0;
  const fs::path output = arguments->has("output") ? arguments->text("output") : "-";
  const bool as_json = arguments->has("json") || output.extension() == ".json";
  const bool as_tree = arguments->has("tree") || arguments->has("bottom-up");
  if (as_json && as_tree)
    throw UsageError(
        "the trees are text; for stacks as JSON, use `pysample convert -f speedscope`");
  const auto rows =
      static_cast<std::size_t>(arguments->number("rows", 1, 1e6, "a number of rows").value_or(10));

  const std::vector<fs::path> paths(arguments->operands().begin(), arguments->operands().end());
  const analysis::View view = parse_view(*arguments);
  formats::Inputs inputs(paths, view);
  refuse_to_destroy({Format::Collapsed, output}, inputs, view);
  const analysis::Report report =
      as_tree ? analysis::Report{.tree = inputs.call_tree()} : inputs.report();
  if (report.tree.empty() && report.jobs.empty())
    throw UserError(explain_no_samples(inputs, view, paths));
  print_notices(inputs);

  formats::Page page = output == "-" ? page_for(STDOUT_FILENO) : formats::Page();
  if (arguments->has("tree")) formats::write_tree(report.tree, page);
  if (arguments->has("bottom-up")) formats::write_bottom_up(report.tree, page);
  if (!as_tree && !as_json) formats::write_report(report, rows, page);
  write_text(output, as_json ? formats::report_json(report) : page.text());
  return 0;
}

}  // namespace pysample::cli
