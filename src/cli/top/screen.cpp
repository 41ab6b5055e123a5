#include "screen.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "../messages.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace pysample::cli {

Screen::Screen() {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) {
    throw UserError(
        "top needs a terminal; put it before mpiexec, or use `pysample dump` or `pysample record`");
  }
  input_.reset(::fdopen(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "r"));
  output_.reset(::fdopen(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w"));
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  // A bundled ncurses looks for terminals only where it was built. The launched program must not
  // inherit the variable that tells it of the system's folders.
  const bool has_own_folders = std::getenv("TERMINFO_DIRS") != nullptr;
  ::setenv("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  screen_ = ::newterm(nullptr, output_.get(), input_.get());
  if (!has_own_folders) ::unsetenv("TERMINFO_DIRS");
  if (screen_ == nullptr)
    throw UserError("this kind of terminal is unknown; set TERM, as with TERM=xterm");
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  give_back();
}

Screen::~Screen() {
  give_back();
  ::delscreen(screen_);
}

void Screen::give_back() {
  if (!::isendwin()) ::endwin();
}

std::pair<std::size_t, std::size_t> Screen::rows_and_columns() const {
  winsize size{};
  ::ioctl(::fileno(output_.get()), TIOCGWINSZ, &size);
  // For a terminal that does not report its size.
  constexpr int kDefaultRows = 24, kDefaultColumns = 80;
  return {size.ws_row > 0 ? size.ws_row : kDefaultRows,
          size.ws_col > 0 ? size.ws_col : kDefaultColumns};
}

void Screen::draw(const std::vector<Line>& lines) {
  // Signals are blocked, so ncurses hears of no new size by itself.
  const auto [rows, columns] = rows_and_columns();
  if (::is_term_resized(static_cast<int>(rows), static_cast<int>(columns))) {
    ::resizeterm(static_cast<int>(rows), static_cast<int>(columns));
    ::clearok(stdscr, true);
  }
  ::erase();
  for (std::size_t row = 0; row < std::min(rows, lines.size()); ++row) {
    ::move(static_cast<int>(row), 0);
    ::clrtobot();
    ::addstr(lines[row].text.c_str());
    if (lines[row].is_marked) ::mvchgat(static_cast<int>(row), 0, -1, A_REVERSE, 0, nullptr);
  }
  ::refresh();
}

int Screen::key() {
  const int code = ::isendwin() ? ERR : ::getch();
  if (code == KEY_UP) return kUp;
  return code == KEY_DOWN ? kDown : code;
}

}  // namespace pysample::cli
