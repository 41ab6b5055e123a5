#include "report.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "messages.hpp"
#include "output_options.hpp"
#include "outputs.hpp"
#include "pysample/report/html.hpp"
#include "pysample/report/report.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReportHelp =
    R"(Usage: pysample report PATH... [--json | --tree | --bottom-up | -o report.html]

Says why a job is slow: findings first, then where each rank's time went. A PATH is a recording, a
cProfile file, collapsed stacks, speedscope JSON or a folder of them. Files that are still growing
are read too.

Examples:
  pysample report profiles/
  pysample report profiles/ --rank 2 --tree
  pysample report profiles/ -o report.html
  pysample report out.prof --json
)";

po::options_description report_options() {
  po::options_description options = describe_output_options();
  auto add = options.add_options();
  add("tree", "print the call tree");
  add("bottom-up", "print the functions that take the time, with their callers beneath");
  add("no-source", "keep source files out of the HTML page");
  return options;
}

}  // namespace

std::string short_report(const fs::path& recording, const analysis::View& view) {
  reporting::TextPage page = page_for(STDERR_FILENO);
  importing::Inputs inputs({recording}, view);
  reporting::write_short_report(analysis::build_report(inputs), page);
  return page.text();
}

int run_report(const Words& args) {
  po::options_description options = report_options();
  const auto arguments = Arguments::with_paths(args, options.add(input_options()), kReportHelp);
  if (!arguments) return 0;
  const OutputOptions output = parse_output_options(*arguments);
  const bool as_tree = arguments->has("tree") || arguments->has("bottom-up");
  if (as_tree && output.form != OutputOptions::Form::Text)
    throw UsageError(
        "--tree and --bottom-up print text; the HTML page has both, and `pysample convert` writes "
        "stacks as JSON");
  analysis::View view = parse_input_view(*arguments);
  if (!as_tree) view.by_rank = view.by_thread = false;

  const std::vector<fs::path> paths(arguments->operands().begin(), arguments->operands().end());
  importing::Inputs inputs(paths, view, !as_tree);
  const auto html_page = output.form == OutputOptions::Form::Html
                             ? reporting::make_report_page(inputs, title_of(inputs))
                             : nullptr;
  const analysis::Report report = read_report(inputs, paths, output.path, [&] {
    return as_tree ? analysis::Report{.tree = analysis::read_call_tree(inputs)}
                   : analysis::build_report(inputs, {.second_pass = html_page.get()});
  });
  if (html_page) {
    write_text(output.path, html_page->html(report, !arguments->has("no-source")));
  } else if (output.form == OutputOptions::Form::Json) {
    write_text(output.path, reporting::report_json(report));
  } else {
    reporting::TextPage page = output.page();
    if (arguments->has("tree")) reporting::write_tree(report.tree, page);
    if (arguments->has("bottom-up")) reporting::write_bottom_up(report.tree, page);
    if (!as_tree) reporting::write_report(report, output.rows, page);
    write_text(output.path, page.text());
  }
  return 0;
}

}  // namespace pysample::cli
