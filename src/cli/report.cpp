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

Says why a job is slow: findings first, then the lines that its end waits for, and where each rank's
time went. A PATH is a recording, a cProfile file, collapsed stacks, speedscope JSON or a folder of
them. Files that are still growing are read too.

Examples:
  pysample report profiles/
  pysample report profiles/ --what-if solve=0.5
  pysample report profiles/ --rank 2 --tree
  pysample report profiles/ -o report.html
  pysample report out.prof --json
)";

po::options_description report_options() {
  po::options_description options = describe_output_options();
  auto add = options.add_options();
  add("what-if", takes_many("NAME=FACTOR"),
      "predict the wall time if this function or FILE:LINE took FACTOR of its time: 0.5 is half as "
      "long");
  add("full", "print every table, also those that add nothing for this job");
  add("tree", "print the call tree");
  add("bottom-up", "print the functions that take the time, with their callers beneath");
  add("no-source", "keep source files out of the HTML page");
  return options;
}

std::vector<analysis::CodeChange> parse_changes(const Arguments& arguments) {
  constexpr double kLargestFactor = 1000;
  std::vector<analysis::CodeChange> changes;
  for (const std::string& text : arguments.texts("what-if")) {
    const std::size_t sign = text.rfind('=');
    const auto factor = sign != std::string::npos && sign > 0
                            ? parse_number<double>(text.substr(sign + 1))
                            : std::nullopt;
    if (!factor || !(*factor >= 0 && *factor <= kLargestFactor)) {
      throw UsageError(
          fmt::format("--what-if takes a name and a factor from 0 to {}, such as solve=0.5 or "
                      "x.py:12=0, and not {}",
                      kLargestFactor, shell_word(text)));
    }
    changes.push_back({text.substr(0, sign), *factor});
  }
  if (changes.size() > analysis::kMaxCodeChanges)
    throw UsageError(fmt::format("give --what-if at most {} times", analysis::kMaxCodeChanges));
  return changes;
}

void check_names(const analysis::Report& report) {
  if (!report.what_if) return;
  if (report.jobs.empty())
    throw UserError(
        "--what-if needs a recording by `pysample record`, which shows who waits for whom");
  if (report.what_if->unseen_names.empty()) return;
  throw UserError(
      fmt::format("no sample is in {}, so it takes next to no time or has another name; `pysample "
                  "report --full` lists the functions and lines",
                  shell_word(report.what_if->unseen_names.front())));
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
  const std::vector<analysis::CodeChange> changes = parse_changes(*arguments);
  if (!changes.empty() && (as_tree || output.form == OutputOptions::Form::Html))
    throw UsageError("--what-if gives text or JSON, and no tree or page; the page has its own");
  analysis::View view = parse_input_view(*arguments);
  if (!as_tree) view.by_rank = view.by_thread = false;

  const std::vector<fs::path> paths(arguments->operands().begin(), arguments->operands().end());
  importing::Inputs inputs(paths, view, !as_tree);
  const auto html_page = output.form == OutputOptions::Form::Html
                             ? reporting::make_report_page(inputs, title_of(inputs))
                             : nullptr;
  const analysis::Report report = read_report(inputs, paths, output.path, [&] {
    return as_tree ? analysis::Report{.tree = analysis::read_call_tree(inputs)}
                   : analysis::build_report(
                         inputs, {.second_pass = html_page.get(),
                                  .with_critical_lines =
                                      output.form == OutputOptions::Form::Text && changes.empty(),
                                  .changes = changes});
  });
  check_names(report);
  if (html_page) {
    write_text(output.path, html_page->html(report, !arguments->has("no-source")));
  } else if (output.form == OutputOptions::Form::Json) {
    write_text(output.path, reporting::report_json(report));
  } else {
    reporting::TextPage page = output.page();
    if (arguments->has("tree")) reporting::write_tree(report.tree, page);
    if (arguments->has("bottom-up")) reporting::write_bottom_up(report.tree, page);
    if (report.what_if) {
      reporting::write_prediction(*report.what_if, changes, page);
    } else if (!as_tree) {
      reporting::write_report(
          report,
          {output.rows, arguments->has("full") || arguments->has("rows"),
           view.filters_samples() || view.filters_frames() || !view.ranks.empty()},
          page);
    }
    write_text(output.path, page.text());
  }
  return 0;
}

}  // namespace pysample::cli
