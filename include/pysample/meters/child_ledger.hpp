#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include "pysample/capture/batch.hpp"

namespace pysample::meters {

// Finds the CPU time of a recording's descendants that no sampled process has in its counters. The
// kernel adds a child's CPU time to its parent's once the parent has waited for it. So whatever the
// known children do not explain of that sum belongs to children that were missed. Any thread may
// use this object.
class ChildLedger {
 public:
  using Duration = std::chrono::nanoseconds;

  // A known descendant of a recording's process. It explains its time when it is destroyed.
  class Account {
   public:
    Account(ChildLedger& ledger, capture::RecordingId recording, pid_t pid);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    // This much of its CPU time is counted elsewhere, or was used before the recording began.
    void explain(Duration time) { explained_ += time; }
    // Another account takes the place of this one.
    void forget() { explained_ = {}; }

   private:
    ChildLedger& ledger_;
    capture::RecordingId recording_;
    pid_t pid_;
    Duration explained_{};
  };

  // A sampled process has waited for children that used this much more.
  void add_reaped(capture::RecordingId recording, Duration time);
  // The children that were missed have used this much so far. The figure never falls.
  Duration missed(capture::RecordingId recording);

 private:
  struct Book {
    std::multiset<pid_t> open;
    Duration balance{}, missed{};
  };

  std::mutex mutex_;
  std::map<capture::RecordingId, Book> books_;
};

}  // namespace pysample::meters
