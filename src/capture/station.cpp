#include "station.hpp"

#include <unistd.h>

#include <algorithm>

namespace pysample::capture {
namespace {

// Any thread can take the signal that reports a stop. This bounds the stop if that one loses it.
constexpr std::chrono::milliseconds kStopPoll{10};

}  // namespace

void Station::enlist(std::shared_ptr<Client> client, Clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  deadline_ = std::min(deadline_, deadline);
  if (std::ranges::find(clients_, client) == clients_.end()) clients_.push_back(std::move(client));
}

void Station::wake() const {
  if (const pid_t thread = thread_id_) os::wake(thread);
}

void Station::begin() {
  os::prefer_prompt_wakeups();
  thread_id_ = os::own_thread_id();
  if (os::kernel_keeps_schedules()) own_probe_.emplace(::getpid(), thread_id_);
  serve({});
}

void Station::clean_up() {
  thread_id_ = 0;
  awaits_stop_ = false;
  tracer_.reset();
  own_probe_.reset();
  before_sleep_ = since_waking_ = std::nullopt;
}

os::Wake Station::sleep_and_serve(Clock::time_point latest) {
  bool has_clients = false;
  {
    const std::scoped_lock lock(mutex_);
    latest = std::min(latest, deadline_);
    has_clients = !clients_.empty();
  }
  if (tracer_) latest = std::min(latest, tracer_->rest());
  if (awaits_stop_) latest = std::min(latest, Clock::now() + kStopPoll);
  // Another station can set an alarm for this one while that sleeps.
  const bool may_be_rung = !awaits_stop_ && (has_clients || takes_alarms_);
  before_sleep_ = std::exchange(since_waking_, std::nullopt);
  if (!before_sleep_ && may_be_rung && own_probe_) before_sleep_ = own_probe_->schedule();
  const os::Wake wake = os::sleep_until(latest);
  if (wake.cause == os::Wake::Cause::Timer) {
    takes_alarms_ = true;
    serve({.alarm_of = wake.label});
  }
  // One signal can stand for several events, so each is a reason to look at all of them.
  if (wake.cause != os::Wake::Cause::Timer || !awaits_stop_) {
    collect_stops();
    serve({});
  }
  return wake;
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
  if (!before_sleep_ || !own_probe_) return std::nullopt;
  since_waking_ = own_probe_->schedule();
  return since_waking_ ? wait_of_one_wakeup(*before_sleep_, *since_waking_) : std::nullopt;
}

os::Tracer::Request Station::request_stop(pid_t tid, const std::function<bool()>& is_still_safe) {
  if (!tracer_) tracer_.emplace(own_child_);
  awaits_stop_ = true;
  const auto request = tracer_->request_stop(tid, is_still_safe);
  awaits_stop_ = tracer_->awaits_any();
  return request;
}

}  // namespace pysample::capture
