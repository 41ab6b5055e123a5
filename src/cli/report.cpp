#include "report.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "answer.hpp"
#include "messages.hpp"
#include "outputs.hpp"
#include "pysample/formats/html.hpp"
#include "pysample/formats/report.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHelp =
    R"(Usage: pysample report PATH... [--json | --tree | --bottom-up | -o report.html]

Says why a job is slow: findings first, then where each rank's time went. A PATH is a recording, a
cProfile file, collapsed stacks or a folder of them. Files that are still growing are read too.

Examples:
  pysample report profiles/
  pysample report profiles/ --rank 2 --tree
  pysample report profiles/ -o report.html
  pysample report out.prof --json
)";

po::options_description report_options() {
  po::options_description options = answer_options();
  auto add = options.add_options();
  add("tree", "print the call tree");
  add("bottom-up", "print the functions that take the time, with their callers beneath");
  add("no-source", "keep source files out of the HTML page");
  return options;
}

}  // namespace

std::string short_report(const fs::path& recording, const analysis::View& view) {
  formats::Page page = page_for(STDERR_FILENO);
  formats::write_short_report(formats::Inputs({recording}, view).report(), page);
  return page.text();
}

int run_report(const Words& args) {
  po::options_description options = report_options();
  const auto arguments = Arguments::with_paths(args, options.add(view_options()), kHelp);
  if (!arguments) return 0;
  const Answer answer = parse_answer(*arguments);
  const bool as_tree = arguments->has("tree") || arguments->has("bottom-up");
  if (as_tree && answer.form != Answer::Form::Text)
    throw UsageError(
        "--tree and --bottom-up print text; the HTML page has both, and `pysample convert` writes "
        "stacks as JSON");
  analysis::View view = parse_view(*arguments);
  if (!as_tree) view.by_rank = view.by_thread = false;

  const std::vector<fs::path> paths(arguments->operands().begin(), arguments->operands().end());
  formats::Inputs inputs(paths, view);
  const analysis::Report report = read_report(inputs, paths, answer.path, as_tree);
  if (answer.form == Answer::Form::Html) {
    write_text(answer.path, formats::report_html(inputs, report, title_of(inputs),
                                                 !arguments->has("no-source")));
  } else if (answer.form == Answer::Form::Json) {
    write_text(answer.path, formats::report_json(report));
  } else {
    formats::Page page = answer.page();
    if (arguments->has("tree")) formats::write_tree(report.tree, page);
    if (arguments->has("bottom-up")) formats::write_bottom_up(report.tree, page);
    if (!as_tree) formats::write_report(report, answer.rows, page);
    write_text(answer.path, page.text());
  }
  return 0;
}

}  // namespace pysample::cli
