// What the commands share in reading their command lines.
#pragma once

#include <sys/types.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <boost/program_options/variables_map.hpp>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

namespace pysample::cli {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

inline constexpr unsigned kHelpColumns = 100;

class Arguments {
 public:
  // Both add --help to `options`. If it was given they print `help` and return nothing.
  // Every word that is no option is a path, and there must be one.
  static std::optional<Arguments> with_paths(const Words& args, po::options_description& options,
                                             std::string_view help);
  // The first word that is no option begins a command, as does the word after `--`.
  static std::optional<Arguments> with_command(const Words& args, po::options_description& options,
                                               std::string_view help);

  [[nodiscard]] const Words& operands() const { return operands_; }
  [[nodiscard]] bool has(const char* option) const { return values_.count(option) > 0; }
  // These are empty if the option was not given.
  [[nodiscard]] std::string text(const char* option) const;
  [[nodiscard]] Words texts(const char* option) const;
  // Throws UsageError, saying that the option takes `what`, for a value outside the range.
  [[nodiscard]] std::optional<double> number(const char* option, double lowest, double highest,
                                             std::string_view what) const;
  // The value of --pid, or 0. Throws UsageError unless there is either that or a command.
  [[nodiscard]] pid_t pid_or_command() const;

 private:
  static std::optional<Arguments> parse(const Words& args, po::options_description& options,
                                        std::string_view help);

  po::variables_map values_;
  Words operands_;
};

// `takes` describes an option with one value, and `takes_many` an option that may be repeated.
po::value_semantic* takes(const char* value_name);
po::value_semantic* takes_many(const char* value_name);

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace pysample::cli
