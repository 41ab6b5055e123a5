#pragma once

#include <functional>
#include <optional>
#include <string>

#include "pysample/capture/options.hpp"
#include "pysample/capture/stop_safety.hpp"
#include "pysample/os/snapshot_event.hpp"
#include "pysample/os/thread_probe.hpp"
#include "pysample/os/tracer.hpp"

namespace pysample::capture {

// All that the sampler asks of the kernel about one thread. Tests replace it with a fake.
class ThreadControl {
 public:
  enum class Hold {
    PinnedHere,  // The thread may run only on the core that the capture thread is using.
    Held,
    Pending,
    Impossible,
  };
  enum class SnapshotState { Taken, NotYetRun, InKernel };

  virtual ~ThreadControl() = default;

  [[nodiscard]] virtual Clock::time_point now() const = 0;
  virtual os::Memory& memory() = 0;
  // See os::ThreadProbe for these.
  virtual std::optional<os::Schedule> schedule() = 0;
  virtual std::optional<os::ThreadContext> blocked_at() = 0;
  virtual os::ThreadStatus status() = 0;
  virtual std::vector<pid_t> children() = 0;
  virtual std::string kernel_name() = 0;

  // Keeps the thread off its core, if the capture thread is on that core or `any_core` is set. The
  // thread has stood still for as long as its count of time slices stays the same.
  virtual Hold hold_core(bool any_core) = 0;
  // See os::Tracer.
  virtual os::Tracer::Request request_stop(const std::function<bool()>& is_still_safe) = 0;

  [[nodiscard]] virtual Snapshots snapshots() const = 0;
  virtual bool request_snapshot() = 0;
  virtual SnapshotState take_snapshot(os::Snapshot& snapshot) = 0;
  // Must follow each successful `request_snapshot`, whether or not the snapshot was taken.
  virtual void end_snapshot() = 0;
  // Closes the perf event, which a sleeping thread does not need.
  virtual void rest() = 0;
};

}  // namespace pysample::capture
