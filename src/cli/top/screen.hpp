#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

struct screen;

namespace pysample::cli {

// Draws on the terminal through ncurses, and keeps the ncurses macros out of other files. The
// destructor restores the terminal.
class Screen {
 public:
  static constexpr int kNoKey = -1;
  static constexpr int kUp = -2;
  static constexpr int kDown = -3;

  struct Line {
    std::string text;
    bool is_marked = false;
  };

  // Takes copies of stdin and stdout, and leaves the terminal as it is. Throws UserError.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Restores the terminal's normal mode until the next `draw`.
  void give_back();
  void draw(const std::vector<Line>& lines);
  // Never waits.
  int key();
  [[nodiscard]] std::pair<std::size_t, std::size_t> rows_and_columns() const;

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  std::unique_ptr<std::FILE, Close> input_, output_;
  screen* screen_ = nullptr;
};

}  // namespace pysample::cli
