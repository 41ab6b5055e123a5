#pragma once

#include <csignal>

#include "pysample/job/record.hpp"

namespace pysample::job {

// Runs commands one after the other, each in a process group of its own and without input. While it
// exists, a signal that would end this process ends the command first.
class CommandRunner {
 public:
  struct Outcome {
    Exit exit;
    bool has_timed_out = false;
    int interruption = 0;  // The signal that this process has got, if any.
  };

  CommandRunner();
  CommandRunner(const CommandRunner&) = delete;
  CommandRunner& operator=(const CommandRunner&) = delete;
  ~CommandRunner();

  // Throws LaunchError.
  Outcome run(const std::vector<std::string>& command, std::optional<Seconds> limit);

 private:
  [[nodiscard]] pid_t start(const std::vector<std::string>& command) const;
  // Gives the next of `awaited_`, or 0 after the time.
  [[nodiscard]] int next_signal(Seconds time) const;

  sigset_t awaited_{}, inherited_{};
};

// The path of this program.
std::string own_program();

}  // namespace pysample::job
