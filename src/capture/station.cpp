#include "station.hpp"

#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace pysample::capture {
namespace {

// Any thread can take the signal that reports a stop. This bounds the stop if that one loses it.
constexpr std::chrono::milliseconds kStopPoll{10};
// The longer the slice, the more often a wake-up must wait for the kernel's next tick. A look that
// waits is no longer at a random moment, so looks get the shortest slice that the kernel gives.
constexpr std::chrono::microseconds kSliceOfLook{100}, kSliceOfStop{250};

}  // namespace

void Station::enlist(std::shared_ptr<Client> client, Clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  deadline_ = std::min(deadline_, deadline);
  if (std::ranges::find(clients_, client) == clients_.end()) clients_.push_back(std::move(client));
}

void Station::wake() const {
  if (const pid_t thread = thread_id_) os::wake(thread);
}

void Station::begin(Task task) {
  os::prefer_prompt_wakeups(task == Task::Looks ? kSliceOfLook : kSliceOfStop);
  thread_id_ = os::own_thread_id();
  if (os::kernel_keeps_schedules()) own_probe_.emplace(::getpid(), thread_id_);
  serve({});
}

bool Station::move_to(std::optional<unsigned> core) {
  if (!os::move_own_thread(core)) return false;
  is_pinned_ = core || os::only_core_of(0);
  return true;
}

void Station::clean_up() {
  thread_id_ = 0;
  awaits_stop_ = false;
  tracer_.reset();
  own_probe_.reset();
  before_sleep_ = since_waking_ = std::nullopt;
}

os::Wake Station::sleep_and_serve(Clock::time_point latest, bool hears_children) {
  bool is_expected = false;
  {
    const std::scoped_lock lock(mutex_);
    latest = std::min(latest, deadline_);
    is_expected = !clients_.empty();
  }
  if (tracer_) latest = std::min(latest, tracer_->rest());
  if (awaits_stop_) latest = std::min(latest, Clock::now() + kStopPoll);
  // Another station can set an alarm for this one while that sleeps.
  const bool may_be_rung = !awaits_stop_ && (is_expected || takes_alarms_);
  before_sleep_ = std::exchange(since_waking_, std::nullopt);
  // The proof for a stop must know of this very sleep, and of no wait for a lock around it.
  if (takes_alarms_ || !before_sleep_) before_sleep_ = may_be_rung ? own_schedule() : std::nullopt;
  const os::Wake wake = os::sleep_until(latest, hears_children || awaits_stop_);
  if (wake.cause == os::Wake::Cause::Timer) {
    const auto awake = own_schedule();
    const bool has_slept = awake && before_sleep_ && wait_of_one_wakeup(*before_sleep_, *awake);
    if (!std::exchange(takes_alarms_, true) || !has_slept) before_sleep_.reset();
    serve({.alarm_of = wake.label});
    // The thread that has been seized must stop next, or else be released at once.
    if (awaits_stop_ || must_end()) return wake;
  }
  // One signal can stand for several events, so each is a reason to look at all of them.
  collect_stops();
  serve({});
  return wake;
}

bool Station::has_clients() {
  const std::scoped_lock lock(mutex_);
  return !clients_.empty();
}

std::optional<os::Schedule> Station::own_schedule() {
  return own_probe_ ? own_probe_->schedule() : std::nullopt;
}

void Station::serve(const Event& event) {
  {
    const std::scoped_lock lock(mutex_);
    served_.swap(clients_);
    deadline_ = Clock::time_point::max();
  }
  for (const auto& client : served_) client->serve(*this, event);
  served_.clear();
}

// A stopped thread that no sample waits for any more is released as `stop` goes out of scope.
void Station::collect_stops() {
  while (tracer_ && tracer_->awaits_any()) {
    auto stop = tracer_->take_stop();
    if (!stop) break;
    serve({.stop = &*stop});
  }
  awaits_stop_ = tracer_ && tracer_->awaits_any();
}

std::optional<std::chrono::nanoseconds> Station::wait_for_core() {
  if (!before_sleep_) return std::nullopt;
  since_waking_ = own_schedule();
  return since_waking_ ? wait_of_one_wakeup(*before_sleep_, *since_waking_) : std::nullopt;
}

os::Tracer::Request Station::request_stop(pid_t tid, const std::function<bool()>& is_still_safe) {
  try {
    if (!tracer_) tracer_.emplace(own_child_);
  } catch (const std::system_error&) {
    // The user may have no more timers, and without its rescue timers a stop is not safe.
    return os::Tracer::Request::Refused;
  }
  awaits_stop_ = true;
  const auto request = tracer_->request_stop(tid, is_still_safe);
  awaits_stop_ = tracer_->awaits_any();
  return request;
}

}  // namespace pysample::capture
