#include "diff.hpp"

#include <fmt/format.h>

#include "messages.hpp"
#include "output_options.hpp"
#include "pysample/report/comparison.hpp"
#include "pysample/report/html.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

constexpr std::string_view kDiffHelp =
    R"(Usage: pysample diff OLD NEW [MORE...] [--json | -o diff.html]

Compares runs: wall time, its split, and functions by their change. Each run is a profile or a
folder of them. More than two give a column each.

Examples:
  pysample diff before.prof after.prof
  pysample diff before/ after/ -o diff.html
  pysample diff batch16/ batch64/ batch256/
  pysample diff main.prof branch.prof --fail-above 10
)";

void add_run(analysis::Comparer& comparer, const std::string& path, const analysis::View& view,
             const OutputOptions& output) {
  importing::Inputs inputs({path}, view);
  const analysis::Report report = [&] {
    try {
      return read_report(inputs, {path}, output.path, [&] {
        return analysis::build_report(inputs, {.with_findings = false, .with_whole_stacks = true});
      });
    } catch (const UserError& error) {
      if (std::string_view(error.what()).find(path) != std::string_view::npos) throw;
      throw UserError(fmt::format("{}: {}", shell_word(path), error.what()));
    }
  }();
  const auto plain =
      std::ranges::count(inputs.files(), false, &importing::ProfileFile::is_recording);
  if (const std::size_t jobs = comparer.add(path, report, plain).jobs; jobs > 1)
    warn(
        fmt::format("{} holds {} runs, and counts as their mean; for one, name a folder of its own",
                    shell_word(path), jobs));
}

}  // namespace

int run_diff(const Words& args) {
  po::options_description options = describe_output_options();
  options.add_options()("fail-above", takes("PERCENT"),
                        "exit with 1 if the last run's wall time exceeds the first's by more");
  const auto arguments = Arguments::with_paths(args, options.add(input_options()), kDiffHelp);
  if (!arguments) return 0;
  if (arguments->operands().size() < 2)
    throw UsageError("name two runs: the old one and the new one");
  const OutputOptions output = parse_output_options(*arguments);
  const auto limit = arguments->number("fail-above", 0, 1e9, "a percentage, such as 10");

  analysis::Comparer comparer;
  const Words& runs = arguments->operands();
  for (std::size_t run = 0; run < runs.size(); ++run) {
    analysis::View view = parse_input_view(*arguments, run, runs.size());
    view.by_rank = view.by_thread = false;
    add_run(comparer, runs[run], view, output);
  }
  const analysis::Comparison comparison = comparer.finish();
  const bool has_only_shares = comparison.unit == analysis::Comparison::Unit::Percent;
  if (const auto plain = std::ranges::count(comparison.runs, 0U, &analysis::Run::jobs);
      plain > 0 && plain < std::ssize(comparison.runs)) {
    const std::string why =
        "only pysample's recordings know the wall time; for the other runs it is the sum of their "
        "threads";
    if (limit) throw UserError(why + ". Give --fail-above runs of one kind");
    if (!has_only_shares) warn(why);
  }
  if (limit && has_only_shares)
    throw UserError("--fail-above cannot compare times with counts of samples; give --rate");
  reporting::TextPage page = output.page();
  if (output.form == OutputOptions::Form::Text)
    reporting::write_comparison(comparison, output.rows, page);
  write_text(output.path, output.form == OutputOptions::Form::Html
                              ? reporting::comparison_html(comparison, parse_view(*arguments))
                          : output.form == OutputOptions::Form::Json
                              ? reporting::comparison_json(comparison)
                              : page.text());

  const double growth = 100 * comparison.wall.step() / comparison.wall.seconds.front();
  if (!limit || !(growth > *limit)) return 0;
  say(fmt::format(
      "the {} grew by {:.1f}%, which is above {:g}%",
      comparison.unit == analysis::Comparison::Unit::Samples ? "number of samples" : "wall time",
      growth, *limit));
  return 1;
}

}  // namespace pysample::cli
