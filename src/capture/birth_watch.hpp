#pragma once

#include "pysample/capture/options.hpp"

namespace pysample::capture {

// Decides at which ticks to search for new threads and children. Each of those takes a new id from
// the kernel, so one read of the newest id mostly spares all processes their searches.
class BirthWatch {
 public:
  // At the default rate this is true at every tick. Higher rates save that read.
  [[nodiscard]] bool is_due(Clock::time_point now) const { return now >= next_check_; }

  // `newest_id` is 0 if the kernel does not tell it.
  bool should_search(pid_t newest_id, Clock::time_point now) {
    next_check_ = now + kCheckInterval;
    const bool has_moved = newest_id == 0 || newest_id != newest_id_;
    newest_id_ = newest_id;
    // A task has its id a moment before it is listed, so each search is made once more.
    const bool searches = has_moved || had_moved_ || now >= next_search_;
    had_moved_ = has_moved;
    if (searches) next_search_ = now + kLongestSearchInterval;
    return searches;
  }

  // Whether to tell other threads that there are new ids. That wakes one, so it is not done often.
  bool take_births(Clock::time_point now) {
    if (newest_id_ == told_id_ || now < next_telling_) return false;
    told_id_ = newest_id_;
    next_telling_ = now + kLongestSearchInterval;
    return true;
  }

 private:
  static constexpr std::chrono::milliseconds kCheckInterval{4};
  // This finds a task whose start was held up, and the orphans that a process has adopted.
  static constexpr std::chrono::milliseconds kLongestSearchInterval{100};

  pid_t newest_id_ = 0, told_id_ = 0;
  bool had_moved_ = false;
  Clock::time_point next_check_, next_search_, next_telling_;
};

}  // namespace pysample::capture
