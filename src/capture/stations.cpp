#include "stations.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

constexpr std::chrono::seconds kRestartDelay{1};
// A move costs as much as it saves in a tick, so a thread that keeps changing cores is not
// followed.
constexpr int kTicksBeforeMove = 3;
// A program that is not bound visits every core in time, and threads count against the job's
// limits. So a station's thread ends once it has had nothing to do for this many ticks and this
// long.
constexpr int kLongestIdleTicks = 8;
constexpr std::chrono::seconds kLongestIdleTime{2};

}  // namespace

Stations::Stations(const Options& options)
    : options_(options), own_(options, os::only_core_of(0).has_value()) {
  own_.begin(Station::Task::Looks);
}

Station* Stations::on(Post post) {
  const std::scoped_lock lock(mutex_);
  if (is_ending_) return nullptr;
  Pinned& pinned = pinned_.try_emplace(post, options_).first->second;
  if (!pinned.thread) start(post, pinned);
  return pinned.thread && !pinned.has_ended ? &pinned.station : nullptr;
}

// On the core of a thread that runs alone, the capture thread needs no other station for its looks.
// That saves a wake-up, and keeps the kernel from pulling the held thread to the core that the
// capture thread has just left idle. With several threads, its work should go to a free core.
bool Stations::follow(std::optional<unsigned> core) {
  ticks_wanted_ = std::exchange(wanted_core_, core) == core
                      ? std::min(ticks_wanted_ + 1, kTicksBeforeMove + 1)
                      : 1;
  if (ticks_wanted_ != kTicksBeforeMove || core == followed_core_ || !own_.move_to(core))
    return false;
  followed_core_ = core;
  return true;
}

void Stations::start(Post post, Pinned& pinned) {
  if (Clock::now() < pinned.next_start) return;
  pinned.thread = std::make_unique<os::PinnedThread>(
      post.core, [this, post, &pinned] { run(post.task, pinned); });
  if (pinned.thread->has_started()) return;
  pinned.thread.reset();
  pinned.next_start = Clock::now() + kRestartDelay;
}

// ptrace can detach only from stopped threads, but the kernel detaches all threads when the tracing
// thread ends. So a station's thread ends when it has withdrawn a request to stop.
void Stations::run(Station::Task task, Pinned& pinned) {
  Station& station = pinned.station;
  try {
    station.begin(task);
    const auto patience = kLongestIdleTime + kLongestIdleTicks * options_.interval;
    for (bool is_needed = true; is_needed && !is_ending_ && !station.must_end();) {
      const auto latest = Clock::now() + patience;
      const os::Wake wake = station.sleep_and_serve(latest);
      pass_on(wake, station);
      is_needed = wake.cause != os::Wake::Cause::Deadline || Clock::now() < latest ||
                  station.has_clients() || station.awaits_stop();
    }
  } catch (const std::exception&) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
  }
  station.end();
  pinned.has_ended = has_ended_thread_ = true;
  own_.wake();
}

// The kernel's reports of children merge, and go to any thread that waits for them.
void Stations::pass_on(const os::Wake& wake, const Station& receiver) {
  if (wake.cause != os::Wake::Cause::ChildStopped && wake.cause != os::Wake::Cause::ChildEnded)
    return;
  if (wake.cause == os::Wake::Cause::ChildEnded) {
    has_child_ended_ = true;
    if (&receiver != &own_) own_.wake();
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [post, pinned] : pinned_) {
    if (&pinned.station != &receiver && pinned.station.awaits_stop()) pinned.station.wake();
  }
}

void Stations::sleep_and_serve(Clock::time_point latest, bool hears_children) {
  const os::Wake wake = own_.sleep_and_serve(latest, hears_children);
  pass_on(wake, own_);
  if (has_ended_thread_ && has_ended_thread_.exchange(false)) join_ended_threads();
}

// A station's tracer is dropped only after its thread has ended, since its rescue timers are needed
// for as long as the kernel may still hold a thread of the program.
void Stations::join_ended_threads() {
  const std::scoped_lock lock(mutex_);
  for (auto& [post, pinned] : pinned_) {
    if (!pinned.has_ended) continue;
    pinned.thread.reset();
    pinned.station.clean_up();
    pinned.has_ended = false;
    if (!failure_ && pinned.station.has_clients()) start(post, pinned);
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Stations::end_threads() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  // From here on no other thread changes the map, and an ending one may still need the mutex.
  for (auto& [post, pinned] : pinned_) pinned.station.wake();
  for (auto& [post, pinned] : pinned_) {
    pinned.thread.reset();
    pinned.station.clean_up();
    pinned.has_ended = false;
  }
  is_ending_ = false;
}

}  // namespace pysample::capture
