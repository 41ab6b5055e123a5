#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "pysample/collector/board.h"
#include "pysample/os/memory.hpp"

namespace pysample::capture {

// Reads the collector's board in one process.
class NamedTasks {
 public:
  using Stack =
      std::vector<const std::string*>;  // Outermost first. The names live as long as this.

  // Where to look for the board while it has not been seen; then 0.
  [[nodiscard]] os::Address probe() const { return has_board_ ? 0 : PYSAMPLE_BOARD_ADDRESS; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }

  void read(os::Memory& memory, std::uint64_t probed, os::Memory& live, pid_t tid, Stack& stack) {
    stack.clear();
    has_board_ = has_board_ || probed == PYSAMPLE_BOARD_MAGIC;
    if (!has_board_) return;
    const auto header = memory.read<BoardHeader>(PYSAMPLE_BOARD_ADDRESS).value_or(BoardHeader{});
    is_paused_ = header.is_paused != 0;
    for (std::size_t place = 0; place < std::min<std::size_t>(header.used, kBoardThreads);
         ++place) {
      if (memory.read<pid_t>(PYSAMPLE_BOARD_ADDRESS + offsetof(Board, tids) +
                             place * sizeof(pid_t)) != tid)
        continue;
      const auto own = memory
                           .read<BoardStack>(PYSAMPLE_BOARD_ADDRESS + offsetof(Board, stacks) +
                                             place * sizeof(BoardStack))
                           .value_or(BoardStack{});
      for (std::size_t depth = 0;
           depth < std::min<std::size_t>(own.depth, kBoardDepth) && names_.size() < kMaxNames;
           ++depth) {
        const auto [entry, is_new] = names_.try_emplace(own.names[depth]);
        if (is_new) entry->second = live.c_string(own.names[depth], kBoardNameBytes);
        stack.push_back(&entry->second);
      }
      return;
    }
  }

 private:
  static constexpr std::size_t kMaxNames = 200'000;

  bool has_board_ = false;
  bool is_paused_ = false;
  std::unordered_map<os::Address, std::string> names_;
};

}  // namespace pysample::capture
