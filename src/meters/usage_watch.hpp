#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "pysample/meters/meters.hpp"
#include "pysample/resources/competitor_watch.hpp"
#include "pysample/resources/limits.hpp"
#include "pysample/resources/process_meter.hpp"
#include "pysample/resources/shared_pages.hpp"
#include "watch.hpp"

namespace pysample::meters {

// The kernel's figures for a process, since it began.
struct Totals {
  profile::Usage usage;
  std::chrono::microseconds children_time{};
};

class UsageWatch;

// What the watches of all processes share.
struct SharedUsage {
  struct Recording {
    resources::SharedPages pages;
    std::set<UsageWatch*> watches;  // Those that have had a reading, and have not finished.
    resources::CompetitorWatch competitors;
  };

  ChildLedger& children;
  pid_t own_child = 0;
  // By pid and start time. A process that gets a new Target counts on from the old one's totals.
  std::map<std::pair<pid_t, std::uint64_t>, Totals> carried;
  std::map<RecordingId, Recording> recordings;
  std::size_t process_count = 0;
};

// Reads the kernel's counters and limits for one process.
class UsageWatch final : public Watch {
 public:
  UsageWatch(const Subject& subject, SharedUsage& shared, const Sighting& first);

  // Call this with every sighting, before `update`.
  void count_threads(const Sighting& sighting, Batch& batch);
  // Once it has finished: the process's CPU time and its children's, without what an earlier
  // Target of it has had.
  [[nodiscard]] std::chrono::microseconds time_for_ancestor() const;

 private:
  struct ThreadUsage {
    os::Schedule first;    // The thread's own times count from this reading.
    os::Schedule counted;  // The process's totals include the thread up to this reading.
    pid_t tid = 0;
    std::chrono::nanoseconds unjudged{};  // Its runnable time since the cores were last read.
    bool has_new_times = false;
  };

  Plan read(const Sighting& sighting, Batch& batch) override;
  void finish(const Sighting& sighting, Batch& batch) override;

  std::optional<os::Stat> read_totals();
  Clock::duration gap_after(const profile::Usage& before, Clock::time_point now);
  void report_usage(TickNumber tick, Batch& batch);
  void report_cores(TickNumber tick, Batch& batch);
  void report_competitors(const Sighting& sighting, Batch& batch);
  void report_times(capture::ThreadKey key, ThreadUsage& thread, Batch& batch);

  const Subject& subject_;
  const pid_t pid_;
  SharedUsage& shared_;
  SharedUsage::Recording& recording_;
  resources::Allowance allowance_;
  resources::ProcessMeter meter_;
  Totals base_, totals_;  // A reading is `totals_` less `base_`.
  std::chrono::microseconds carried_time_{};
  bool was_read_ = false;  // Whether a reading has come before the process was reaped.
  bool has_temporaries_ = false;
  bool has_walked_others_ = false;  // Their new shares are yet to be reported.
  // These are sums over the threads' schedules. The second two begin anew at each reading.
  std::chrono::nanoseconds on_cpu_{}, run_queue_{}, unread_cpu_{}, unread_run_queue_{};
  std::uint64_t slices_ = 0;
  std::uint64_t readings_ = 0;
  Clock::time_point last_rise_;
  std::unordered_map<capture::ThreadKey, ThreadUsage> threads_;
};

}  // namespace pysample::meters
