#pragma once

#include <map>

#include "pysample/capture/batch.hpp"
#include "pysample/resources/limits.hpp"
#include "pysample/resources/process_meter.hpp"
#include "thread_sampler.hpp"

namespace pysample::capture {

// What the watches of all processes share.
struct SharedUsage {
  // After exec, the new program's counts begin where the old one's end.
  std::map<pid_t, profile::Usage> at_exec;
  std::size_t process_count = 0;
  pid_t own_child = 0;
};

// Reads one process's resources, a few times a second and only if it has run.
class UsageWatch {
 public:
  using Threads = std::span<const std::unique_ptr<ThreadSampler>>;

  UsageWatch(const Target& target, SharedUsage& shared_usage, Batch& batch);

  void add_thread(const ThreadSampler& thread);
  void end_thread(const ThreadSampler& thread);
  void update(Threads threads, TickNumber tick, Clock::time_point now);
  // After the last end_thread.
  void finish(TickNumber tick);

 private:
  struct ThreadUsage {
    os::Schedule first;    // The thread's own times count from this reading.
    os::Schedule counted;  // The process's totals include the thread up to this reading.
    bool has_new_times = false;
  };

  void collect(const ThreadSampler& thread);
  void report_times(const ThreadSampler& thread);
  void report(TickNumber tick);

  const Target& target_;
  SharedUsage& shared_usage_;
  Batch& batch_;
  profile::Limits limits_;
  resources::ProcessMeter meter_;
  profile::Usage base_, usage_;  // The kernel's totals. A reading is `usage_` less `base_`.
  bool counts_from_process_start_ = false;
  bool has_temporaries_ = false;
  std::chrono::nanoseconds unread_cpu_{}, run_queue_{};
  std::uint64_t slices_ = 0;
  std::uint64_t readings_ = 0;
  Clock::time_point next_reading_, last_rise_;
  std::vector<pid_t> busy_;
  std::unordered_map<ThreadKey, ThreadUsage> threads_;
};

}  // namespace pysample::capture
