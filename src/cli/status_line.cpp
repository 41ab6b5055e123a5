#include "status_line.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace pysample::cli {
namespace {

void send(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

bool terminal_is_free() {
  termios modes{};
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return (foreground < 0 || foreground == ::getpgrp()) && ::tcgetattr(STDERR_FILENO, &modes) == 0 &&
         (modes.c_lflag & ICANON) != 0;
}

// Scrolls only within `region`, empties `row` and puts `text` there. The cursor stays where it is.
std::string at_row(std::string_view region, unsigned row, std::string_view text) {
  return fmt::format("\0337\033[{}r\033[{};1H\033[2K{}\0338", region, row, text);
}

}  // namespace

bool StatusLine::is_possible() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void StatusLine::show(std::string_view text) {
  if (!terminal_is_free()) return clear();
  winsize size{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  if (size.ws_col > 0) text = text.substr(0, size.ws_col - 1);
  shown_ = true;
  if (!terminal_is_shared_ || size.ws_row < 3) return send(fmt::format("\r{}\033[K\r", text));
  // Moving the cursor down and up again scrolls the screen if the cursor is in the last row.
  const bool is_new = std::exchange(reserved_row_, size.ws_row) != size.ws_row;
  send((is_new ? "\033D\033[A" : "") +
       at_row(fmt::format("1;{}", size.ws_row - 1), size.ws_row, text));
}

void StatusLine::clear() {
  if (!std::exchange(shown_, false)) return;
  send(reserved_row_ == 0 ? "\r\033[K" : at_row("", std::exchange(reserved_row_, 0), ""));
}

}  // namespace pysample::cli
