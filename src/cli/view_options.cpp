#include "view_options.hpp"

#include <fmt/core.h>

#include <boost/program_options/value_semantic.hpp>
#include <charconv>
#include <cmath>

#include "messages.hpp"

namespace pysample::cli {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr unsigned kHelpColumns = 100;
constexpr double kMaxSeconds = 1e9;

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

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

std::optional<profile::Micros> parse_time(const po::variables_map& values, const char* option) {
  if (values.count(option) == 0) return std::nullopt;
  const auto& text = values[option].as<std::string>();
  const auto seconds = parse_number<double>(text);
  if (!seconds || std::isnan(*seconds) || *seconds < 0 || *seconds > kMaxSeconds) {
    throw UsageError(fmt::format("--{} takes seconds since the start, such as 2.5, not {}", option,
                                 shell_word(text)));
  }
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
  add("function,F", "merge the lines of each function");
  add("no-native", "leave out native, MPI and built-in frames");
  add("rank", po::value<Words>()->value_name("LIST"), "only these ranks, such as 0,4-7");
  add("thread", po::value<Words>()->value_name("NAME"),
      "only threads of this name or id; repeatable");
  add("from", po::value<std::string>()->value_name("S"), "only from S seconds after the start");
  add("to", po::value<std::string>()->value_name("S"), "only until S seconds after the start");
  return options;
}

analysis::View parse_view(const po::variables_map& values) {
  const auto has = [&](const char* option) { return values.count(option) > 0; };
  analysis::View view;
  view.cpu_only = has("cpu");
  view.gil_only = has("gil");
  view.native = !has("no-native");
  view.by_thread = has("threads");
  view.by_function = has("function");
  view.by_rank = has("by-rank");
  if (has("rank")) {
    for (const std::string& list : values["rank"].as<Words>()) add_ranks(list, view.ranks);
  }
  if (has("thread")) view.threads = values["thread"].as<Words>();
  view.from = parse_time(values, "from");
  view.to = parse_time(values, "to");
  if (view.to && *view.to <= view.from.value_or(profile::Micros{})) {
    throw UsageError("--to must be later than --from, which is 0 unless given");
  }
  return view;
}

}  // namespace pysample::cli
