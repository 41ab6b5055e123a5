#pragma once

#include <atomic>
#include <memory>

#include "pysample/os/core_holder.hpp"
#include "thread_control.hpp"

namespace pysample::capture {

// What the capture thread uses to make the program's threads stand still, shared by all of those
// threads. A Stopper is created with each capture thread, and destroyed when that thread ends.
struct Stopper {
  Stopper(os::Tracer& thread_tracer, const std::atomic<Snapshots>& permission)
      : tracer(thread_tracer), snapshots(permission) {}

  const pid_t thread = os::own_thread_id();
  os::Wakeups wakeups;
  os::Tracer& tracer;
  const std::atomic<Snapshots>& snapshots;
  os::CoreHolder cores;
};

// A thread of a real process.
class LiveThread final : public ThreadControl {
 public:
  LiveThread(pid_t pid, pid_t tid, std::optional<Stopper>& stopper)
      : pid_(pid), tid_(tid), stopper_(stopper), probe_(pid, tid), memory_(tid) {}

  [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
  os::Memory& memory() override { return memory_; }
  std::optional<os::Schedule> schedule() override { return probe_.schedule(); }
  std::optional<os::ThreadContext> blocked_at() override { return probe_.blocked_at(); }
  os::ThreadStatus status() override { return probe_.status(); }
  std::vector<pid_t> children() override { return probe_.children(); }
  std::string kernel_name() override;

  Hold hold_core(bool any_core) override;
  os::Tracer::Request request_stop(const std::function<bool()>& is_still_safe) override {
    return stopper_->tracer.request_stop(tid_, is_still_safe);
  }

  [[nodiscard]] Snapshots snapshots() const override { return stopper_->snapshots; }
  bool request_snapshot() override;
  SnapshotState take_snapshot(os::Snapshot& snapshot) override;
  void end_snapshot() override;
  void rest() override { event_.reset(); }

 private:
  pid_t pid_, tid_;
  std::optional<Stopper>& stopper_;
  os::ThreadProbe probe_;
  os::ProcessMemory memory_;
  std::unique_ptr<os::SnapshotEvent> event_;
  pid_t woken_by_event_ = 0;  // The capture thread that opened `event_`.
};

}  // namespace pysample::capture
