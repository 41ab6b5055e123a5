#include "live_thread.hpp"

#include <fmt/format.h>

#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

// A thread that makes many short system calls, as a waiting rank does, is met between two of them
// sooner than this. One that runs this long without giving a snapshot is in a long call.
constexpr std::chrono::microseconds kLongStayInKernel{400};

}  // namespace

std::string LiveThread::kernel_name() {
  std::string name = os::read_proc(pid_, fmt::format("task/{}/comm", tid_)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

unsigned LiveThread::core() {
  // The mask of cores is much cheaper to read than the status, and launchers mostly pin ranks.
  const auto only_core = os::only_core_of(tid_);
  return only_core ? *only_core : probe_.status().core;
}

std::optional<std::uint64_t> LiveThread::moves_by_sleep() {
  return os::only_core_of(tid_) ? 0 : probe_.sleep_count();
}

bool LiveThread::request_snapshot(const Station& listener) {
  if (!event_ && may_have_snapshots()) event_ = os::SnapshotEvent::open(tid_);
  if (event_) event_->request(listener.thread_id());
  return event_ != nullptr;
}

bool LiveThread::request_snapshot_at(Clock::time_point time, const Station& listener) {
  if (event_) event_->request_after(time - Clock::now(), listener.thread_id());
  return event_ != nullptr;
}

ThreadControl::SnapshotState LiveThread::take_snapshot(os::Snapshot& snapshot, bool is_due) {
  if (event_->take(snapshot)) return SnapshotState::Taken;
  if (!is_due) return SnapshotState::NotYetRun;
  if (probe_.blocked_at()) return SnapshotState::Blocked;
  return event_->time_run() > kLongStayInKernel ? SnapshotState::InKernel
                                                : SnapshotState::NotYetRun;
}

void LiveThread::end_snapshot() {
  event_->cancel();
  if (!event_->is_cheap_to_keep()) event_.reset();
}

bool LiveThread::set_alarm(const Station& listener) {
  // On a crowded core, the test of the kernel costs each rank as much as a second of samples.
  const auto clock = os::safe_alarm_clock(!stations_.options().shares_cores());
  const pid_t thread = listener.thread_id();
  if (!clock || thread == 0) return false;
  if (!alarm_ || !alarm_->is_for(*clock, thread))
    alarm_ = os::CpuAlarm::open(pid_, *clock, thread, tid_);
  if (alarm_) alarm_->set();
  return alarm_ != nullptr;
}

void LiveThread::turn_alarm_off() {
  if (alarm_) alarm_->turn_off();
}

void LiveThread::rest() {
  event_.reset();
  alarm_.reset();
}

}  // namespace pysample::capture
