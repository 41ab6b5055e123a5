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

}  // namespace pysample::cli
