#include "arguments.hpp"

#include <fmt/format.h>

#include <boost/program_options/parsers.hpp>
#include <iostream>

#include "messages.hpp"

namespace pysample::cli {
namespace {

bool takes_value(const po::options_description& options, const std::string& name) {
  const po::option_description* option = options.find_nothrow(name, false);
  return option != nullptr && option->semantic()->min_tokens() > 0;
}

bool next_word_is_value(const po::options_description& options, const std::string& word) {
  if (word.starts_with("--")) return takes_value(options, word.substr(2));
  for (std::size_t at = 1; at < word.size(); ++at) {
    if (takes_value(options, {'-', word[at]})) return at + 1 == word.size();
  }
  return false;
}

}  // namespace

po::value_semantic* takes(const char* value_name) {
  return po::value<std::string>()->value_name(value_name);
}

po::value_semantic* takes_many(const char* value_name) {
  return po::value<Words>()->value_name(value_name);
}

std::optional<Arguments> Arguments::parse(const Words& args, po::options_description& options,
                                          std::string_view help) {
  options.add_options()("help,h", "show this help");
  // Abbreviated options are refused, since a new option could make one ambiguous and break scripts.
  const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  const po::parsed_options parsed =
      po::command_line_parser(args).options(options).style(style).run();
  Arguments arguments;
  po::store(parsed, arguments.values_);
  arguments.operands_ = po::collect_unrecognized(parsed.options, po::include_positional);
  if (!arguments.has("help")) return arguments;
  std::cout << help << '\n' << options;
  return std::nullopt;
}

std::optional<Arguments> Arguments::with_paths(const Words& args, po::options_description& options,
                                               std::string_view help) {
  auto arguments = parse(args, options, help);
  if (arguments && arguments->operands_.empty()) {
    throw UsageError("name a profile, or a folder of them, to read");
  }
  return arguments;
}

std::optional<Arguments> Arguments::with_command(const Words& args,
                                                 po::options_description& options,
                                                 std::string_view help) {
  auto word = args.begin();
  for (; word != args.end() && word->starts_with('-') && *word != "--"; ++word) {
    if (next_word_is_value(options, *word) && word + 1 != args.end() && word[1] != "--") ++word;
  }
  auto arguments = parse({args.begin(), word}, options, help);
  if (word != args.end() && *word == "--") ++word;
  if (arguments) arguments->operands_.insert(arguments->operands_.end(), word, args.end());
  return arguments;
}

std::string Arguments::text(const char* option) const {
  return has(option) ? values_[option].as<std::string>() : std::string();
}

Words Arguments::texts(const char* option) const {
  return has(option) ? values_[option].as<Words>() : Words();
}

std::optional<double> Arguments::number(const char* option, double lowest, double highest,
                                        std::string_view what) const {
  if (!has(option)) return std::nullopt;
  const auto value = parse_number<double>(text(option));
  if (value && *value >= lowest && *value <= highest) return value;
  throw UsageError(fmt::format("--{} takes {}, not {}", option, what, shell_word(text(option))));
}

pid_t Arguments::pid_or_command() const {
  if (has("pid") == !operands_.empty()) {
    throw UsageError(has("pid") ? "give either --pid or a command, not both"
                                : "name a process with --pid PID, or a command after --");
  }
  const pid_t pid = parse_number<pid_t>(text("pid")).value_or(0);
  if (has("pid") && pid <= 0) {
    throw UsageError(fmt::format("--pid takes a process id, not {}", shell_word(text("pid"))));
  }
  return pid;
}

}  // namespace pysample::cli
