#pragma once

#include <map>

#include "batch.hpp"
#include "pysample/resources/limits.hpp"
#include "pysample/resources/process_meter.hpp"
#include "watched_thread.hpp"

namespace pysample::sampler {

// What the watches of all processes share.
struct UsageLedger {
  std::map<pid_t, profile::Usage>
      at_exec;  // The new program's counts begin where the old one's end.
  std::size_t process_count = 0;
  pid_t own_child = 0;
};

// Reads one process's resources, a few times a second and only if it has run.
class UsageWatch {
 public:
  using Threads = std::span<const std::unique_ptr<WatchedThread>>;

  UsageWatch(const Target& target, UsageLedger& ledger, Batch& batch);

  void add_thread(WatchedThread& thread);
  void end_thread(WatchedThread& thread);
  void update(Threads threads, TickNumber tick, Clock::time_point now);
  // After the last end_thread.
  void finish(TickNumber tick);

 private:
  void collect(WatchedThread& thread);
  void report_times(WatchedThread& thread);
  void report(TickNumber tick);

  const Target& target_;
  UsageLedger& ledger_;
  Batch& batch_;
  resources::Allowance allowance_;
  resources::ProcessMeter meter_;
  profile::Usage base_, usage_;  // Both as the kernel counts.
  bool counts_from_birth_ = false;
  std::chrono::nanoseconds unread_cpu_{}, run_queue_{};
  std::uint64_t slices_ = 0;
  std::uint64_t readings_ = 0;
  Clock::time_point next_reading_;
  std::vector<pid_t> busy_;
};

}  // namespace pysample::sampler
