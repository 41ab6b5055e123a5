#pragma once

#include "pysample/job/record.hpp"

namespace pysample::job {

// A command whose standard output and error are read line by line. It gets no signal from the
// terminal, and SIGTERM if this object or this process ends before it does.
class PipedCommand {
 public:
  // The command does not get the variables for which `is_hidden` holds. Throws LaunchError.
  PipedCommand(const std::vector<std::string>& command, bool (*is_hidden)(std::string_view name));
  PipedCommand(const PipedCommand&) = delete;
  PipedCommand& operator=(const PipedCommand&) = delete;
  ~PipedCommand();

  // Waits up to `limit` for output, and passes on the lines that are complete. Returns whether it
  // has read all that there is so far.
  bool read_lines(std::chrono::milliseconds limit,
                  const std::function<void(std::string_view)>& take);
  // Whether the output has ended.
  [[nodiscard]] bool has_ended() const { return !output_; }
  // Nothing is ever written to the command's input, so its end is a sign to stop.
  void close_input() { input_ = {}; }
  // Sends SIGINT to the command and its children, as Ctrl-C would.
  void interrupt() const;
  // Once the output has ended: waits for the command.
  bool has_succeeded();

 private:
  pid_t pid_ = 0;
  os::FileDescriptor input_, output_;
  std::string unread_;
};

}  // namespace pysample::job
