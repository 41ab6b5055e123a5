#pragma once

#include <string>

#include "capture.hpp"
#include "cpu_wait.hpp"
#include "long_transfers.hpp"
#include "pysample/os/thread_probe.hpp"
#include "task_threads.hpp"

namespace pysample::sampler {

// What the sampler remembers of a thread from tick to tick.
struct WatchedThread {
  enum class Phase { Settled, AwaitingStop, AwaitingRetry, Ended };

  pid_t tid;
  pid_t tid_inside;  // In the process's own PID namespace.
  ThreadKey key;
  os::ThreadProbe probe;

  os::Schedule schedule;              // The latest reading.
  bool stack_is_of_schedule = false;  // While the schedule stays the same, so does the last stack.
  profile::ThreadState state = profile::ThreadState::Running;
  CpuWait cpu_wait;
  Clock::time_point last_ran;
  bool may_have_children = true;
  os::Schedule first_schedule,
      counted;  // Its own times run from the first; the second is in its process's.
  bool has_new_times = false;

  Prediction prediction;
  TaskThreads tasks;
  LongTransfers long_transfers;

  // The sample under way.
  Phase phase = Phase::Settled;
  TickNumber tick = 0;
  std::chrono::nanoseconds on_cpu_at_tick{};
  int attempts = 0;
  Clock::time_point retry_at;
  bool was_asleep = false;
  os::Address stopped_asleep_at = 0;

  std::string name;
  bool has_python_name = false;
  std::uint64_t captures = 0;
  std::uint64_t wary_until = 0;  // In captures. Until then its stack is known to change quickly.
  Clock::time_point named_at;
  bool is_on_our_core = false;
  Clock::time_point next_core_check;

  // False once the thread is gone.
  bool read_schedule() {
    const auto now = probe.schedule();
    if (!now) return false;
    schedule = *now;
    cpu_wait.observe_total(now->waiting);
    return true;
  }

  // Such a thread is watched through the process's CPU clock, which shows its waking up to one
  // kernel tick late. After this long asleep, that is under 1% of the sleep.
  [[nodiscard]] bool is_dormant(Clock::time_point now) const {
    return phase == Phase::Settled && state == profile::ThreadState::Sleeping &&
           now - last_ran > std::chrono::milliseconds(500);
  }
};

}  // namespace pysample::sampler
