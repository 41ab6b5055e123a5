#include "live_thread.hpp"

#include <fmt/format.h>

#include <utility>

#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

// Most page faults end sooner than this, so a thread that runs this long without giving a snapshot
// is taken to be in a system call.
constexpr std::chrono::microseconds kLongStayInKernel{150};

}  // namespace

std::string LiveThread::kernel_name() {
  std::string name = os::read_proc(pid_, fmt::format("task/{}/comm", tid_)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

ThreadControl::Hold LiveThread::hold_core(bool any_core) {
  // The mask of cores is much cheaper to read than the status, and launchers mostly pin ranks.
  const auto only_core = os::only_core_of(tid_);
  const unsigned core = only_core ? *only_core : probe_.status().core;
  if (core == os::own_core()) return only_core ? Hold::PinnedHere : Hold::Held;
  // An estimated schedule would not show that the thread has taken its core back from the helper.
  if (!any_core || !os::kernel_keeps_schedules()) return Hold::Impossible;
  const auto hold = stopper_->cores.hold(core);
  if (hold == os::CoreHolder::Hold::Held) return Hold::Held;
  return hold == os::CoreHolder::Hold::Pending ? Hold::Pending : Hold::Impossible;
}

bool LiveThread::request_snapshot() {
  // The thread has to run for its snapshot to be taken.
  stopper_->cores.release();
  if (std::exchange(woken_by_event_, stopper_->thread) != stopper_->thread) event_.reset();
  if (!event_) event_ = os::SnapshotEvent::open(tid_);
  if (event_) event_->request();
  return event_ != nullptr;
}

ThreadControl::SnapshotState LiveThread::take_snapshot(os::Snapshot& snapshot) {
  if (event_->take(snapshot)) return SnapshotState::Taken;
  return event_->time_run() > kLongStayInKernel || probe_.blocked_at() || !probe_.schedule()
             ? SnapshotState::InKernel
             : SnapshotState::NotYetRun;
}

void LiveThread::end_snapshot() {
  event_->cancel();
  if (!event_->is_cheap_to_keep()) event_.reset();
}

}  // namespace pysample::capture
