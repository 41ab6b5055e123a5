#include "thread_activity.hpp"

#include "pysample/os/cores.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;
using profile::ThreadState;

// The process's CPU clock shows that a thread has woken up to one kernel tick late. After a sleep
// of this length, that error is under 1% of the sleep.
constexpr auto kDormantAfter = 500ms;
constexpr auto kLongestKernelTick = 10ms;
// A library's thread that usually gets a CPU within half a tick is asked only this often whether it
// has been woken. After a longer wait, it is asked at every tick for the second of these times.
constexpr TickNumber kTicksPerWakeCheck = 4;
constexpr auto kLongWaitRemembered = 2s;
// The scheduler lets a thread that computes keep its core for several times as long as this.
constexpr auto kShortestUsedSlice = 100us;
// pysample itself keeps a thread off its core for less than this, during one sample.
constexpr auto kLongestOwnPause = 1ms;

}  // namespace

bool ThreadActivity::read_schedule() {
  const auto now = control_.schedule();
  if (!now) return false;
  if (*now == schedule_) return true;
  const auto slices = static_cast<std::int64_t>(now->slices - schedule_.slices);
  if (schedule_.slices > 0 && now->waiting - schedule_.waiting > slices * process_.tick_weight / 2)
    waited_long_until_ = process_.tick_time + kLongWaitRemembered;
  last_ran_during_alarm_ =
      process_.alarm_set_until > process_.tick_time - process_.tick_weight - kLongestKernelTick;
  may_have_new_children_ = true;
  schedule_ = *now;
  cpu_wait_.observe_total(now->waiting);
  return true;
}

bool ThreadActivity::has_stood_still(std::uint64_t slices) {
  // An estimate has the same slices before and after a thread has run and gone to sleep.
  return read_schedule() && schedule_.slices == slices &&
         !(schedule_.is_estimated && control_.blocked_at());
}

bool ThreadActivity::is_runnable() const {
  return state_ == ThreadState::Running || state_ == ThreadState::WaitingForCpu;
}

bool ThreadActivity::is_dormant() const {
  return state_ == ThreadState::Sleeping && looked_at_ == schedule_ &&
         process_.tick_time - tick_time_ > kDormantAfter && !os::has_tickless_cores();
}

// A thread rings an alarm only after a kernel tick has met it, which shows in the process's CPU
// time. But if it then blocked within the same system call, it rings when it wakes, however much
// later. So only a thread whose last run saw no alarm can be left to the process's CPU time.
bool ThreadActivity::has_slept() {
  if (is_dormant() && !last_ran_during_alarm_) return true;
  return !is_runnable() && read_schedule() && looked_at_ == schedule_;
}

ThreadActivity::Change ThreadActivity::check() {
  if (!read_schedule()) return Change::Gone;
  if (looked_at_ != schedule_) return Change::HasRun;
  // An estimate does not show whether a runnable thread has run.
  if (schedule_.is_estimated && (is_runnable() || !control_.blocked_at())) return Change::HasRun;

  // The thread has not run, but it may have been woken.
  if (!is_runnable()) {
    if (process_.tick_time - tick_time_ > kDormantAfter / 2) control_.rest();
    const bool is_likely_asleep = state_ == ThreadState::Sleeping && !had_python_frames_ &&
                                  process_.tick_time > waited_long_until_ &&
                                  process_.tick % kTicksPerWakeCheck != 0;
    if (is_dormant() || is_likely_asleep || control_.blocked_at()) return Change::None;
  }
  cpu_wait_.mark(process_.tick_weight);
  const bool is_new =
      std::exchange(state_, ThreadState::WaitingForCpu) != ThreadState::WaitingForCpu;
  return is_new ? Change::WaitsForCpu : Change::None;
}

void ThreadActivity::begin_sample(TickNumber tick, Clock::time_point time) {
  tick_ = tick;
  tick_time_ = time;
  on_cpu_at_tick_ = schedule_.on_cpu;
}

void ThreadActivity::note_look(std::optional<ThreadState> state, bool stands_still,
                               bool has_python_frames) {
  state_ = state ? *state : runnable_state();
  looked_at_ = stands_still ? std::optional(schedule_) : std::nullopt;
  at_last_look_ = schedule_;
  last_look_ = control_.now();
  had_python_frames_ = has_python_frames;
}

bool ThreadActivity::has_been_yielding() const {
  // Each look ends one time slice, however busy the thread is.
  const auto slices = static_cast<std::int64_t>(schedule_.slices - at_last_look_.slices) - 1;
  return schedule_.on_cpu - at_last_look_.on_cpu < slices * kShortestUsedSlice;
}

bool ThreadActivity::has_kept_running() const {
  const auto used = schedule_.on_cpu - at_last_look_.on_cpu;
  return control_.now() - last_look_ - used < kLongestOwnPause;
}

ThreadState ThreadActivity::runnable_state() {
  // A late sample stands for all the ticks since its own.
  const auto late_by = std::max(process_.tick_time - tick_time_, Clock::duration::zero());
  const auto weight = process_.tick_weight + late_by;
  const bool has_not_run =
      tick_ < process_.tick && schedule_.on_cpu - on_cpu_at_tick_ < late_by / 2;
  if (has_not_run) cpu_wait_.mark(weight);
  const bool waits = has_not_run || cpu_wait_.should_mark(weight);
  return waits ? ThreadState::WaitingForCpu : ThreadState::Running;
}

std::vector<pid_t> ThreadActivity::changed_children() {
  if (!std::exchange(may_have_new_children_, false)) return {};
  const std::vector<pid_t> before = std::exchange(children_, control_.children());
  return before == children_ ? std::vector<pid_t>() : children_;
}

}  // namespace pysample::capture
