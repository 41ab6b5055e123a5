// When a file system hangs, this process must still warn the user and obey SIGTERM.
#pragma once

#include <functional>

#include "pysample/job/record.hpp"
#include "pysample/os/stall_watch.hpp"

namespace pysample::job {

// Belongs to the main thread, which itself never touches a file.
class StallGuard {
 public:
  explicit StallGuard(Listener& listener) : listener_(listener) {}

  os::StallWatch& watch() { return watch_; }

  // Call it about once a second. It warns once of a long stall. True if `is_asked_to_end` and a
  // stall goes on: the caller should then end the process without waiting for its other threads.
  bool should_give_up(bool is_asked_to_end);

  // Runs `action` on another thread, which has ended when this returns, and passes on what it
  // throws. Ends the process if the action hangs and SIGTERM or SIGINT is pending.
  void run(const std::function<void()>& action);

 private:
  Listener& listener_;
  os::StallWatch watch_;
  bool has_warned_ = false;
};

}  // namespace pysample::job
