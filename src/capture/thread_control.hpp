#pragma once

#include <functional>
#include <optional>
#include <string>

#include "pysample/capture/options.hpp"
#include "pysample/os/snapshot_event.hpp"
#include "pysample/os/thread_probe.hpp"
#include "pysample/os/tracer.hpp"

namespace pysample::capture {

class Station;

// All that the sampler asks of the kernel about one thread. Tests replace it with a fake.
class ThreadControl {
 public:
  enum class SnapshotState { Taken, NotYetRun, InKernel, Blocked };

  virtual ~ThreadControl() = default;

  [[nodiscard]] virtual Clock::time_point now() const = 0;
  virtual os::Memory& memory() = 0;
  // See os::ThreadProbe for these.
  virtual std::optional<os::Schedule> schedule() = 0;
  virtual std::optional<os::ThreadContext> blocked_at() = 0;
  virtual os::ThreadStatus status() = 0;
  virtual std::vector<pid_t> children() = 0;
  virtual std::string kernel_name() = 0;
  // The sum of os::Schedule::on_cpu over all threads of the process.
  virtual std::optional<std::chrono::nanoseconds> process_cpu_time() = 0;

  // The core that the thread runs on or waits for.
  virtual unsigned core() = 0;
  // A number that changes whenever the thread may have gone to sleep on one core and woken on
  // another. Empty if that cannot be told.
  virtual std::optional<std::uint64_t> moves_by_sleep() = 0;
  // These are null if pysample cannot run there.
  virtual Station* station_for_look(unsigned core) = 0;
  virtual Station* station_for_stop(unsigned core) = 0;

  // False if perf events are forbidden, or not yet known to be allowed.
  [[nodiscard]] virtual bool may_have_snapshots() const = 0;
  virtual bool request_snapshot(const Station& listener) = 0;
  virtual bool request_snapshot_at(Clock::time_point time, const Station& listener) = 0;
  // Tells the last three states apart only if `is_due`, since that takes system calls.
  virtual SnapshotState take_snapshot(os::Snapshot& snapshot, bool is_due) = 0;
  // Must follow each successful request, whether or not the snapshot was taken.
  virtual void end_snapshot() = 0;

  // See os::CpuAlarm. The alarm's label is the thread's id.
  virtual bool set_alarm(const Station& listener) = 0;
  virtual void turn_alarm_off() = 0;
  virtual bool may_have_rung_in_call() = 0;
  // See os::Tracer.
  virtual os::Tracer::Request request_stop(Station& tracer,
                                           const std::function<bool()>& is_still_safe) = 0;

  // Closes the perf event and the alarm, which a sleeping thread does not need.
  virtual void rest() = 0;
};

}  // namespace pysample::capture
