#pragma once

#include <atomic>
#include <memory>

#include "pysample/os/cpu_alarm.hpp"
#include "stations.hpp"
#include "thread_control.hpp"

namespace pysample::capture {

enum class Snapshots : std::uint8_t { Allowed, Forbidden, NotYetKnown };

// A thread of a real process.
class LiveThread final : public ThreadControl {
 public:
  LiveThread(pid_t pid, pid_t tid, const os::ProcessProbe& process, Stations& stations,
             const std::atomic<Snapshots>& snapshots)
      : pid_(pid),
        tid_(tid),
        process_(process),
        stations_(stations),
        snapshots_(snapshots),
        probe_(pid, tid),
        memory_(tid) {}

  [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
  os::Memory& memory() override { return memory_; }
  std::optional<os::Schedule> schedule() override { return probe_.schedule(); }
  std::optional<os::ThreadContext> blocked_at() override { return probe_.blocked_at(); }
  os::ThreadStatus status() override { return probe_.status(); }
  std::vector<pid_t> children() override { return probe_.children(); }
  std::string kernel_name() override;
  std::optional<std::chrono::nanoseconds> process_cpu_time() override {
    return process_.cpu_time();
  }

  unsigned core() override;
  std::optional<std::uint64_t> moves_by_sleep() override;
  Station* station_for_look(unsigned core) override {
    return stations_.on({core, Station::Task::Looks});
  }
  Station* station_for_stop(unsigned core) override {
    return stations_.on({core, Station::Task::Stops});
  }

  [[nodiscard]] bool may_have_snapshots() const override {
    return snapshots_ == Snapshots::Allowed;
  }
  bool request_snapshot(const Station& listener) override;
  bool request_snapshot_at(Clock::time_point time, const Station& listener) override;
  SnapshotState take_snapshot(os::Snapshot& snapshot, bool is_due) override;
  void end_snapshot() override;

  bool set_alarm(const Station& listener) override;
  void turn_alarm_off() override;
  bool may_have_rung_in_call() override { return !alarm_ || alarm_->may_have_rung_in_call(); }
  os::Tracer::Request request_stop(Station& tracer,
                                   const std::function<bool()>& is_still_safe) override {
    return tracer.request_stop(tid_, is_still_safe);
  }

  void rest() override;

 private:
  pid_t pid_, tid_;
  const os::ProcessProbe& process_;
  Stations& stations_;
  const std::atomic<Snapshots>& snapshots_;
  os::ThreadProbe probe_;
  os::ProcessMemory memory_;
  std::unique_ptr<os::SnapshotEvent> event_;
  std::unique_ptr<os::CpuAlarm> alarm_;
};

}  // namespace pysample::capture
