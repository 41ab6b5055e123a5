#include "sampling_thread.hpp"

#include <algorithm>

#include "child.hpp"
#include "crash_guard.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using sampler::Clock;
using Reason = sampler::Refusal::Reason;

constexpr auto kProgressInterval = 500ms;
// How long an attached process has to show a Python: it may have been started a moment ago.
constexpr auto kWaitForPython = 2s;
constexpr auto kWaitForInitialisation = 10s;
constexpr auto kLongestSleep = 1s;
// The sampler mostly hears of the exit itself, but may take that for the end of a thread.
constexpr auto kExitPoll = 100ms;
// At a low rate too, orders, children and the end of the duration are noticed soon.
constexpr auto kLongestWaitForTick = 50ms;

// Whether waiting cannot help. A helper that is closed to us, such as ssh, is no news.
bool is_final(const RefusedProcess& process, pid_t root) {
  return process.refusal.reason == Reason::Unsupported ||
         process.refusal.reason == Reason::Stripped ||
         (process.refusal.reason == Reason::NoPermission && process.pid == root);
}

Progress progress_of(const sampler::Sampler& sampler, const Recordings& recordings) {
  const auto now = Clock::now();
  return {now - recordings.first_start().value_or(now), sampler.counts()};
}

}  // namespace

SamplingThread::SamplingThread(Root root, const Request& request, Listener& listener,
                               std::function<bool()> is_complete)
    : root_(std::move(root)),
      request_(request),
      listener_(listener),
      is_complete_(std::move(is_complete)) {
  try {
    thread_ = std::thread(&SamplingThread::run, this);
  } catch (const std::system_error& error) {
    holding_ = false;
    done_ = true;
    listener_.failed(error.what());
  }
}

SamplingThread::~SamplingThread() {
  stop();
  if (thread_.joinable()) thread_.join();
}

void SamplingThread::stop() { give(Order::Stop); }

void SamplingThread::while_paused(const std::function<void()>& action) {
  give(Order::Pause);
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !holding_; });
  }
  action();
  give(Order::Run);
}

void SamplingThread::give(Order order) {
  const std::scoped_lock lock(mutex_);
  if (order_ != Order::Stop) order_ = order;
  changed_.notify_all();
}

void SamplingThread::set_holding(bool holding) {
  const std::scoped_lock lock(mutex_);
  holding_ = holding;
  changed_.notify_all();
}

void SamplingThread::run() {
  guard_this_thread();
  Recordings recordings(request_, listener_, root_.placement);
  Summary summary;
  const auto guarded = [this](const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      listener_.failed(error.what());
    }
  };
  guarded([&] { record(recordings, summary); });
  set_holding(false);
  guarded([&] {
    summary.files = recordings.take_files();
    summary.passed_over = recordings.passed_over();
    listener_.finished(summary);
  });
  done_ = true;
  ::pthread_kill(owner_, SIGURG);
}

void SamplingThread::record(Recordings& recordings, Summary& summary) {
  sampler::Options options = request_.sampling;
  if (root_.launched) options.own_child = root_.pid;
  sampler::Sampler sampler(options, [this](const auto& notice) { listener_.notice(notice); });
  summary.complete = false;
  try {
    follow(sampler, recordings);
    // A rank that fails, as it does by MPI_Abort, ends its whole job.
    const bool failed = root_.launched && peek_exit(root_.pid).value_or(Exit{}).status != 0;
    summary.complete = is_complete_() && !(failed && recordings.has_rank());
  } catch (const std::filesystem::filesystem_error& error) {
    listener_.notice({.kind = sampler::Notice::Kind::WriteFailed,
                      .detail = error.path1().string() + ": " + error.code().message()});
  } catch (const std::exception& error) {
    listener_.failed(error.what());
  }
  sampler.release_threads();
  summary.totals = progress_of(sampler, recordings);
  recordings.finish(sampler, summary.complete);
}

void SamplingThread::follow(sampler::Sampler& sampler, Recordings& recordings) {
  Follower follower(root_.pid, request_.subprocesses, sampler, recordings);
  bool refusal_told = false;
  bool has_sampled = false;
  Clock::time_point next_progress;
  Clock::time_point next_exit_check;
  while (order_ != Order::Stop && !has_crashed()) {
    const auto now = Clock::now();
    follower.update(now);
    if (root_.launched && now >= next_exit_check) {
      if (peek_exit(root_.pid)) break;
      if (follower.sampling()) next_exit_check = now + kExitPoll;
    }
    if (should_end(follower, recordings, now)) break;
    if (!refusal_told && is_final(follower.refused(), root_.pid)) {
      refusal_told = true;
      listener_.refused(follower.refused());
    }
    if (request_.progress && recordings.first_start() && now >= next_progress) {
      next_progress = now + kProgressInterval;
      listener_.progress(progress_of(sampler, recordings));
    }

    if (order_ == Order::Pause) {
      sampler.release_threads();
      set_holding(false);
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return order_ != Order::Pause; });
      holding_ = true;
    } else if (follower.sampling()) {
      if (!sampler.tick(now + kLongestWaitForTick)) next_exit_check = {};
      if (sampler.counts().ticks > 0 && !std::exchange(has_sampled, true)) listener_.has_sampled();
    } else {
      next_exit_check = {};
      sampler.release_threads();
      std::unique_lock lock(mutex_);
      changed_.wait_until(lock, std::min(follower.next_due(), now + kLongestSleep),
                          [this] { return order_ != Order::Run; });
    }
  }
  if (!refusal_told && !recordings.first_start() && !recordings.passed_over()) {
    listener_.refused(follower.refused());
  }
}

bool SamplingThread::should_end(const Follower& follower, const Recordings& recordings,
                                Clock::time_point now) const {
  if (follower.root_ended() || recordings.all_failed()) return true;
  if (request_.cancelled != nullptr && *request_.cancelled) return true;
  if (const auto start = recordings.first_start()) {
    return request_.duration && now - *start >= *request_.duration;
  }
  if (root_.launched) return false;
  const RefusedProcess& refused = follower.refused();
  if (refused.pid == root_.pid && is_final(refused, root_.pid)) return true;
  const bool starting = refused.refusal.reason == Reason::Starting;
  return now - created_ >= (starting ? kWaitForInitialisation : kWaitForPython);
}

}  // namespace pysample::job
