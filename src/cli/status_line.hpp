#pragma once

#include <string_view>

namespace pysample::cli {

// One line of progress on stderr, for when stderr is a terminal.
class StatusLine {
 public:
  // If another program writes to the terminal too, the bottom row is reserved for the status line.
  explicit StatusLine(bool terminal_is_shared) : terminal_is_shared_(terminal_is_shared) {}
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  static bool is_possible();

  // `text` is ASCII. It is not shown from the background, nor over a prompt or a full-screen
  // program.
  void show(std::string_view text);
  void clear();

 private:
  bool terminal_is_shared_;
  bool shown_ = false;
  unsigned reserved_row_ = 0;
};

}  // namespace pysample::cli
