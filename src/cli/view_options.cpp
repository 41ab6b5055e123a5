#include "view_options.hpp"

#include <fmt/format.h>

#include "messages.hpp"

namespace pysample::cli {
namespace {

void add_ranks(std::string_view list, std::vector<analysis::RankRange>& ranks) {
  for (std::size_t start = 0; start <= list.size();) {
    const std::string_view item = list.substr(start, list.find(',', start) - start);
    const std::size_t dash = item.find('-');
    const auto first = parse_number<std::uint32_t>(item.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_number<std::uint32_t>(item.substr(dash + 1));
    if (!first || !last || *last < *first) {
      throw UsageError(fmt::format("--rank takes a list such as 0,4-7, not {}", shell_word(list)));
    }
    ranks.push_back({*first, *last});
    start += item.size() + 1;
  }
}

std::optional<profile::Micros> parse_time(const Arguments& arguments, const char* option) {
  const auto seconds = arguments.number(option, 0, 1e9, "seconds since the start, such as 2.5");
  if (!seconds) return std::nullopt;
  return std::chrono::round<profile::Micros>(std::chrono::duration<double>(*seconds));
}

analysis::FramePatterns parse_patterns(const Arguments& arguments, const char* option) {
  analysis::FramePatterns patterns;
  for (const std::string& expression : arguments.texts(option)) {
    try {
      patterns.add(expression);
    } catch (const std::invalid_argument& error) {
      throw UsageError(fmt::format("--{} takes a regular expression, as grep -E does, not {}: {}",
                                   option, shell_word(expression), error.what()));
    }
  }
  return patterns;
}

}  // namespace

po::options_description view_options() {
  po::options_description options("Views", kHelpColumns);
  auto add = options.add_options();
  add("cpu", "only samples of threads that were running on a CPU");
  add("gil,g", "only samples of the thread that held the GIL");
  add("threads,t", "show each thread apart");
  add("by-rank", "show each rank apart");
  add("by-task", "show each named task apart");
  add("function,F", "merge the lines of each function");
  add("no-native", "leave out native, MPI and built-in frames");
  add("root", takes("FILE"), "start each stack that passes through this Python file there");
  add("focus", takes_many("PATTERN"),
      "only stacks with a frame whose name, file or library matches this regular expression; "
      "repeatable");
  add("hide", takes_many("PATTERN"), "leave out the frames that match; repeatable");
  add("own", takes_many("PACKAGE"), "count this installed package as your own code; repeatable");
  add("rank", takes_many("LIST"), "only these ranks, such as 0,4-7");
  add("thread", takes_many("NAME"), "only threads of this name or id; repeatable");
  add("task", takes_many("NAME"), "only samples within this named task; repeatable");
  add("from", takes("S"), "only from S seconds after the start");
  add("to", takes("S"), "only until S seconds after the start");
  return options;
}

analysis::View parse_view(const Arguments& arguments) {
  const auto has = [&](const char* option) { return arguments.has(option); };
  analysis::View view;
  view.cpu_only = has("cpu");
  view.gil_only = has("gil");
  view.native = !has("no-native");
  view.by_thread = has("threads");
  view.by_function = has("function");
  view.by_rank = has("by-rank");
  for (const std::string& list : arguments.texts("rank")) add_ranks(list, view.ranks);
  view.by_task = has("by-task");
  if (has("root")) view.root_file = arguments.text("root");
  view.focus = parse_patterns(arguments, "focus");
  view.hidden = parse_patterns(arguments, "hide");
  view.own = arguments.texts("own");
  view.tasks = arguments.texts("task");
  view.threads = arguments.texts("thread");
  view.from = parse_time(arguments, "from");
  view.to = parse_time(arguments, "to");
  if (view.to && *view.to <= view.from.value_or(profile::Micros{})) {
    throw UsageError("--to must be later than --from, which is 0 unless given");
  }
  return view;
}

po::options_description input_options() {
  po::options_description options = view_options();
  options.add_options()("rate,r", takes_many("HZ"),
                        "the samples a second of files that only count samples; diff takes one for "
                        "all runs, or one for each");
  return options;
}

analysis::View parse_input_view(const Arguments& arguments, std::size_t run, std::size_t runs) {
  analysis::View view = parse_view(arguments);
  const Words rates = arguments.texts("rate");
  if (rates.empty()) return view;
  if (rates.size() != 1 && rates.size() != runs)
    throw UsageError(runs > 1 ? "give --rate once, or once for each run" : "give --rate once");
  const std::string& text = rates[rates.size() == 1 ? 0 : run];
  const double rate = parse_number<double>(text).value_or(0);
  if (!(rate >= 0.001 && rate <= 1e9))
    throw UsageError("--rate takes samples a second, such as 100, not " + shell_word(text));
  view.rate = rate;
  return view;
}

}  // namespace pysample::cli
