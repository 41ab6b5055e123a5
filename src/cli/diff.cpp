#include "diff.hpp"

#include <fmt/format.h>

#include "messages.hpp"
#include "output_options.hpp"
#include "pysample/report/comparison.hpp"
#include "pysample/report/html.hpp"
#include "sweep_file.hpp"
#include "view_options.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;
using analysis::Limit;

constexpr std::string_view kDiffHelp =
    R"(Usage: pysample diff (OLD NEW [MORE...] | DIR) [--json | -o diff.html | -o summary.md]

Compares runs: wall time, its split, memory, steps, and lines and functions by their change. Each
run is a profile or a folder of them. For the DIR of a sweep, or runs with different numbers of
ranks, it says which lines stop scaling, and what to request.

Examples:
  pysample diff before.prof after.prof
  pysample diff before/ after/ -o diff.html
  pysample diff study/ --predict 256
  pysample diff main.prof branch.prof --fail-above 10 --fail-above memory=20
)";

// What is to be compared.
struct Plan {
  struct Column {
    std::string name;
    std::vector<fs::path> paths;
  };
  std::vector<Column> columns;
  analysis::StudyOptions study;
  std::vector<std::string> failures;  // Of the runs that the sweep has left out.

  [[nodiscard]] std::string failure() const { return failures.empty() ? "" : failures.back(); }
};

Plan plan_of_sweep(const fs::path& folder, const Sweep& sweep) {
  Plan plan{.study = {sweep.parameter}};
  for (const std::string& value : sweep.values) {
    Plan::Column column{fmt::format("{} = {}", sweep.parameter, value)};
    for (const Sweep::Run& run : sweep.runs) {
      if (run.value != value) continue;
      if (run.failure.empty()) {
        column.paths.push_back(folder / run.folder);
      } else {
        plan.failures.push_back(fmt::format("the run with {} {}", column.name, run.failure));
        warn(plan.failure() + ", and is left out");
      }
    }
    if (column.paths.empty()) continue;
    plan.columns.push_back(std::move(column));
    plan.study.values.push_back(value);
  }
  return plan;
}

// A study goes from the smallest run to the largest, whereas a shell puts np16 before np4.
void sort_by_size(Plan& plan) {
  const bool is_sweep = !plan.study.values.empty();
  if (!is_sweep && plan.columns.size() < 3) return;
  std::map<double, std::size_t> by_size;
  for (std::size_t index = 0; index < plan.columns.size(); ++index) {
    double size = is_sweep ? parse_number<double>(plan.study.values[index]).value_or(0) : 0;
    if (!is_sweep) {
      const importing::Inputs inputs(plan.columns[index].paths, {});
      for (const importing::ProfileFile& file : inputs.files())
        size = std::max<double>(size, file.header.placement ? file.header.placement->rank + 1
                                      : file.is_recording() ? 1
                                                            : 0);
    }
    if (!(size > 0) || !by_size.try_emplace(size, index).second) return;
  }
  const Plan given = plan;
  for (std::size_t place = 0; const auto& [size, index] : by_size) {
    if (is_sweep) plan.study.values[place] = given.study.values[index];
    plan.columns[place++] = given.columns[index];
  }
}

Plan plan_of(const Arguments& arguments) {
  const Words& operands = arguments.operands();
  Plan plan;
  for (const std::string& path : operands) plan.columns.push_back({path, {path}});
  if (operands.size() == 1) {
    const auto sweep = read_sweep(operands.front());
    if (!sweep)
      throw UsageError("name two runs: the old one and the new one; or the folder of a sweep");
    plan = plan_of_sweep(operands.front(), *sweep);
  }
  if (!arguments.has("fail-above")) sort_by_size(plan);
  if (arguments.has("size") || arguments.has("same-work"))
    plan.study.is_size = arguments.has("size");
  plan.study.is_weak = arguments.has("weak");
  for (const std::string& text : arguments.texts("predict")) {
    const double value = parse_number<double>(text).value_or(0);
    if (!(value > 0 && value < 1e15))
      throw UsageError(fmt::format("--predict takes a positive number, not {}", shell_word(text)));
    plan.study.predict.push_back(value);
  }
  return plan;
}

Limit parse_limit(const std::string& text) {
  const std::size_t sign = text.rfind('=');
  std::string name = sign == std::string::npos ? "wall" : text.substr(0, sign);
  const double percent = parse_number<double>(text.substr(sign + 1)).value_or(-1);
  if (!(percent >= 0 && percent <= 1e9) || name.empty())
    throw UsageError(
        fmt::format("--fail-above takes a percentage, such as 10, memory=20, solve=10 or "
                    "task:step=10, not {}",
                    shell_word(text)));
  if (name == "wall") return {Limit::Figure::Wall, "", percent};
  if (name == "memory") return {Limit::Figure::Memory, "", percent};
  const bool is_task = name.starts_with("task:");
  if (is_task || name.starts_with("function:")) name.erase(0, name.find(':') + 1);
  return {is_task ? Limit::Figure::Task : Limit::Figure::Code, name, percent};
}

void add_run(analysis::Comparer& comparer, const Plan::Column& column, const analysis::View& view,
             std::span<const Limit> limits, const OutputOptions& output) {
  analysis::ReportOptions options{.with_findings = false, .with_whole_stacks = true};
  for (const Limit& limit : limits) {
    if (limit.figure == Limit::Figure::Code) options.changes.push_back({limit.name});
  }
  importing::Inputs inputs(column.paths, view);
  const analysis::Report report = [&] {
    try {
      return read_report(inputs, column.paths, output.path,
                         [&] { return analysis::build_report(inputs, options); });
    } catch (const UserError& error) {
      if (std::string_view(error.what()).find(column.name) != std::string_view::npos) throw;
      throw UserError(fmt::format("{}: {}", shell_word(column.name), error.what()));
    }
  }();
  const auto plain =
      std::ranges::count(inputs.files(), false, &importing::ProfileFile::is_recording);
  const std::size_t repeats = comparer.add(column.name, report, plain).repeats.size();
  if (repeats > column.paths.size())
    warn(
        fmt::format("{} holds {} runs, and counts as their mean; for one, name a folder of its own",
                    shell_word(column.name), repeats));
}

void check_runs(const analysis::Comparison& comparison, const Plan& plan,
                std::span<const Limit> limits) {
  const bool has_only_shares = comparison.unit == analysis::Comparison::Unit::Percent;
  const auto plain = std::ranges::count(comparison.runs, 0U, &analysis::Run::jobs);
  if (plain > 0 && plain < std::ssize(comparison.runs)) {
    const std::string why =
        "only pysample's recordings know the wall time; for the other runs it is the sum of their "
        "threads";
    if (!limits.empty()) throw UserError(why + ". Give --fail-above runs of one kind");
    if (!has_only_shares) warn(why);
  }
  if (!limits.empty() && has_only_shares)
    throw UserError("--fail-above cannot compare times with counts of samples; give --rate");
  if (plain > 0 &&
      std::ranges::count(limits, Limit::Figure::Wall, &Limit::figure) < std::ssize(limits))
    throw UserError(
        "a limit on memory, a function or a task needs recordings by `pysample record`");
  if (!plan.study.predict.empty() && !comparison.study)
    throw UserError("--predict needs a sweep, or recordings with different numbers of ranks");
}

// A name with a slip in it would otherwise pass for ever.
void check_limits(const analysis::Gate& gate) {
  for (const analysis::Gate::Check& check : gate.checks) {
    if (!check.limit.name.empty() && check.before == 0 && check.after == 0)
      throw UserError(
          fmt::format("no sample is in {}, so it takes next to no time or has another "
                      "name; `pysample report --full` lists the functions and tasks",
                      shell_word(check.limit.name)));
  }
}

bool wants_markdown(const OutputOptions& output, const Arguments& arguments) {
  return arguments.has("markdown") || output.path.extension() == ".md";
}

// A version that always crashes leaves nothing to compare, but a gate must still give its answer.
int refuse_short_sweep(const Plan& plan, bool is_gate, const OutputOptions& output,
                       const Arguments& arguments) {
  if (!is_gate || plan.failure().empty()) {
    throw UserError(fmt::format(
        "the sweep in {} has good runs of {}, and needs two; run its command again, or with more "
        "values",
        shell_word(arguments.operands().front()), counted(plan.columns.size(), "value")));
  }
  const analysis::Gate gate{.verdict = analysis::Gate::Verdict::Fail, .failure = plan.failure()};
  const std::string sentence = reporting::gate_sentence(gate, {});
  if (output.form == OutputOptions::Form::Json)
    write_text(output.path, reporting::lone_gate_json(gate));
  if (wants_markdown(output, arguments))
    write_text(output.path, reporting::comparison_markdown({}, &gate));
  say(sentence);
  return 1;
}

std::string text_of(const analysis::Comparison& comparison, const analysis::Gate* gate,
                    const OutputOptions& output, const Arguments& arguments) {
  if (output.form == OutputOptions::Form::Html)
    return reporting::comparison_html(comparison, gate, parse_view(arguments));
  if (output.form == OutputOptions::Form::Json) return reporting::comparison_json(comparison, gate);
  if (wants_markdown(output, arguments)) return reporting::comparison_markdown(comparison, gate);
  reporting::TextPage page = output.page();
  reporting::write_comparison(comparison, gate, output.rows, page);
  return page.text();
}

}  // namespace

int run_diff(const Words& args) {
  po::options_description options = describe_output_options();
  auto add = options.add_options();
  add("predict", takes_many("VALUE"),
      "extrapolate to this number of ranks, or this value of the sweep's parameter");
  add("weak", "the problem grows in step with the ranks, threads or copies");
  add("size", "the work grows with the sweep's value, as with a batch size");
  add("same-work", "it does not");
  add("fail-above", takes_many("[WHAT=]PERCENT"),
      "exit with 1 if a run has failed, or if the last exceeds the first by more; WHAT is wall "
      "(the default), memory, a function, FILE:LINE or task:NAME");
  add("markdown", "print a short summary for a pull request, as -o summary.md does");
  const auto arguments = Arguments::with_paths(args, options.add(input_options()), kDiffHelp);
  if (!arguments) return 0;
  const OutputOptions output = parse_output_options(*arguments);
  std::vector<Limit> limits;
  std::ranges::transform(arguments->texts("fail-above"), std::back_inserter(limits), parse_limit);
  if (limits.size() > analysis::kMaxCodeChanges)
    throw UsageError(fmt::format("give --fail-above at most {} times", analysis::kMaxCodeChanges));
  const Plan plan = plan_of(*arguments);
  if (plan.columns.size() < 2) return refuse_short_sweep(plan, !limits.empty(), output, *arguments);

  analysis::Comparer comparer;
  for (std::size_t run = 0; run < plan.columns.size(); ++run) {
    analysis::View view = parse_input_view(*arguments, run, plan.columns.size());
    view.by_rank = view.by_thread = false;
    add_run(comparer, plan.columns[run], view, limits, output);
  }
  analysis::Comparison comparison = comparer.finish(plan.study);
  comparison.left_out = plan.failures;
  check_runs(comparison, plan, limits);
  const analysis::Gate gate = analysis::judge(comparison, limits, plan.failure());
  check_limits(gate);
  write_text(output.path,
             text_of(comparison, limits.empty() ? nullptr : &gate, output, *arguments));
  if (limits.empty() || gate.verdict == analysis::Gate::Verdict::Pass) return 0;
  say(reporting::gate_sentence(gate, comparison));
  return gate.verdict == analysis::Gate::Verdict::Fail ? 1 : 0;
}

}  // namespace pysample::cli
