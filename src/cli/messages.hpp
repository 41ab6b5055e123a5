// Every message goes to stderr, since stdout belongs to the profiled program or to `-o -`.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include "pysample/analysis/wording.hpp"

namespace pysample::cli {

// what() names the cause and the remedy. main prints it and exits with status 1, as it does for
// any other std::exception.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A mistake on the command line. main adds a pointer to --help and exits with status 2, as it does
// for the errors of Boost.Program_options.
class UsageError : public UserError {
 public:
  using UserError::UserError;
};

// Prints each line of `message` as "pysample: LINE", in one write. Control characters and bytes
// that are not UTF-8 are shown as \xNN.
void say(std::string_view message);
// The same, as "pysample: warning: ...".
void warn(std::string_view message);

// Like `say`, but under a launcher only the first rank on each host to raise `topic` prints.
void say_once_per_host(std::string_view topic, std::string_view message);
// Prints once per host why a rank cannot start. In a job of several ranks it then waits briefly.
void give_up(std::string_view message);

// `word` as the user would type it in a shell: in quotes only if it needs them.
std::string shell_word(std::string_view word);
using analysis::counted;

}  // namespace pysample::cli
