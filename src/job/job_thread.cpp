#include "job_thread.hpp"

#include <algorithm>

#include "child.hpp"
#include "core_share.hpp"
#include "crash_guard.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using capture::Clock;
using Reason = capture::Refusal::Reason;

constexpr auto kProgressInterval = 500ms;
// How long an attached process has to show a Python: it may have been started a moment ago.
constexpr auto kWaitForPython = 2s;
constexpr auto kWaitForInitialisation = 10s;
// There are no more ticks if all the processes have ended.
constexpr auto kWaitForTicks = 3s;
// The sampler wakes this thread for most changes, so this only bounds the delay of the rare others.
constexpr auto kLongestSleep = 1s;
// A key press sets Request::cancelled without waking this thread, so the flag is polled.
constexpr auto kCancelPoll = 50ms;

// Whether the refusal is permanent and worth reporting. A descendant that pysample may not read,
// such as ssh, is normal, so a lack of permission counts only for the root process.
bool is_final(const RefusedProcess& process, pid_t root) {
  return process.refusal.reason == Reason::Unsupported ||
         process.refusal.reason == Reason::Stripped ||
         (process.refusal.reason == Reason::NoPermission && process.pid == root);
}

std::optional<profile::CommandExit> exit_of(const Root& root) {
  const auto exit = root.launched ? peek_exit(root.pid) : std::nullopt;
  if (!exit) return std::nullopt;
  return profile::CommandExit{static_cast<std::uint32_t>(root.pid),
                              static_cast<std::uint32_t>(exit->status),
                              static_cast<std::uint32_t>(exit->signal)};
}

Progress progress_of(const capture::Sampler& sampler, const Recordings& recordings) {
  const auto now = Clock::now();
  return {now - recordings.first_start().value_or(now) + recordings.lead_in(), sampler.counts()};
}

}  // namespace

JobThread::JobThread(Root root, const Request& request, Listener& listener, os::StallWatch& stalls,
                     std::function<bool()> is_complete)
    : root_(std::move(root)),
      request_(request),
      listener_(listener),
      stalls_(stalls),
      is_complete_(std::move(is_complete)) {
  try {
    thread_ = std::thread(&JobThread::run, this);
  } catch (const std::system_error& error) {
    done_ = true;
    listener_.failed(error.what());
  }
}

JobThread::~JobThread() {
  stop();
  if (thread_.joinable()) thread_.join();
}

void JobThread::stop() {
  is_stopping_ = true;
  wake();
}

void JobThread::wake() {
  const std::scoped_lock lock(mutex_);
  is_woken_ = true;
  changed_.notify_all();
}

void JobThread::while_paused(const std::function<void()>& action) {
  const std::scoped_lock lock(sampler_mutex_);
  if (sampler_ == nullptr) return action();
  sampler_->while_paused(action);
}

void JobThread::set_sampler(capture::Sampler* sampler) {
  const std::scoped_lock lock(sampler_mutex_);
  sampler_ = sampler;
}

void JobThread::run() {
  guard_this_thread();
  Recordings recordings(request_, listener_, root_.placement, [this] { wake(); });
  Summary summary;
  const auto guarded = [this](const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      listener_.failed(error.what());
    }
  };
  guarded([&] { record(recordings, summary); });
  guarded([&] {
    const os::StallWatch::Work work(stalls_);
    summary.files = recordings.take_files();
    summary.passed_over = recordings.passed_over();
    listener_.finished(summary);
  });
  done_ = true;
  ::pthread_kill(owner_, SIGURG);
}

void JobThread::record(Recordings& recordings, Summary& summary) {
  capture::Options options = request_.sampling;
  if (root_.launched) options.own_child = root_.pid;
  if (request_.has_budget) options.budget_cores = share_of_cores(root_.launched ? 0 : root_.pid);
  recorder::Recorder recorder([this](const auto& notice) { listener_.notice(notice); }, stalls_);
  // Started here, since a thread started by the capture thread would inherit its prompt wake-ups.
  os::BackgroundWorker::shared().start();
  meters::ChildLedger children;
  meters::Meters meters(options, children);
  capture::Sampler sampler(options, recorder, meters, {[this] { wake(); }, has_crashed});
  set_sampler(&sampler);
  summary.complete = false;
  std::optional<Follower> follower;
  try {
    follow(sampler,
           follower.emplace(root_.pid, root_.job, options,
                            Follower::Parts{sampler, meters, children, recorder, recordings}),
           recordings);
    // A rank that fails, as it does by MPI_Abort, ends its whole job.
    const bool failed = root_.launched && peek_exit(root_.pid).value_or(Exit{}).status != 0;
    summary.complete = is_complete_() && !(failed && recordings.has_rank());
  } catch (const std::exception& error) {
    listener_.failed(error.what());
  }
  {
    // The capture thread can stall too: reading the program's memory waits for the file system if a
    // library's page is not cached.
    const os::StallWatch::Work work(stalls_);
    sampler.stop();
  }
  set_sampler(nullptr);
  for (const capture::Notice& notice : sampler.take_news().notices) listener_.notice(notice);
  summary.totals = progress_of(sampler, recordings);
  if (follower) follower->report_last_of_children();
  recorder.finish(summary.complete, exit_of(root_));
  // When a job is cut short, its other processes are most likely about to end too.
  if (follower && summary.complete && !has_crashed() && root_.job.empty() &&
      os::has_ended(root_.pid)) {
    const os::StallWatch::Work work(stalls_);
    follower->find_survivors();
    for (const LeftOut& processes : follower->take_left_out()) listener_.left_out(processes);
  }
}

void JobThread::follow(capture::Sampler& sampler, Follower& follower,
                       const Recordings& recordings) {
  bool refusal_told = false;
  bool has_sampled = false;
  Clock::time_point next_progress;
  while (!is_stopping_ && !has_crashed()) {
    const auto now = Clock::now();
    const capture::News news = sampler.take_news();
    for (const capture::Notice& notice : news.notices) listener_.notice(notice);
    if (news.failure) std::rethrow_exception(news.failure);
    {
      const os::StallWatch::Work work(stalls_);
      follower.update(news, now);
    }
    for (const capture::Notice& notice : follower.take_notices()) listener_.notice(notice);
    if (!has_sampled && recordings.has_file() && sampler.counts().ticks > 0) {
      has_sampled = true;
      listener_.has_sampled();
    }
    const bool needs_ticks = awaits_ticks(sampler, recordings);
    if (should_end(follower, recordings, !needs_ticks, now)) break;
    for (const LeftOut& processes : follower.take_left_out()) listener_.left_out(processes);
    if (!refusal_told && is_final(follower.refused(), root_.pid)) {
      refusal_told = true;
      listener_.refused(follower.refused());
    }
    auto wake_at = std::min(follower.next_due(), needs_ticks ? now + request_.sampling.interval / 2
                                                             : next_check(recordings, now));
    if (request_.progress && recordings.first_start()) {
      if (now >= next_progress) {
        next_progress = now + kProgressInterval;
        listener_.progress(progress_of(sampler, recordings));
      }
      wake_at = std::min(wake_at, next_progress);
    }
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, wake_at, [this] { return is_woken_; });
    is_woken_ = false;
  }
  if (!refusal_told && !recordings.first_start() && !recordings.passed_over()) {
    listener_.refused(follower.refused());
  }
}

Clock::time_point JobThread::next_check(const Recordings& recordings, Clock::time_point now) const {
  Seconds wait = request_.cancelled != nullptr ? kCancelPoll : kLongestSleep;
  if (const auto start = recordings.first_start(); start && request_.duration)
    wait = std::min<Seconds>(wait, *request_.duration - (now - *start));
  return now + std::chrono::ceil<Clock::duration>(wait);
}

bool JobThread::awaits_ticks(const capture::Sampler& sampler, const Recordings& recordings) {
  if (request_.least_ticks == 0 || !recordings.first_start()) return false;
  const std::uint64_t ticks = sampler.counts().ticks;
  if (!found_) found_ = {Clock::now(), ticks};
  return ticks < found_->second + request_.least_ticks &&
         Clock::now() < found_->first + kWaitForTicks;
}

bool JobThread::should_end(const Follower& follower, const Recordings& recordings,
                           bool may_time_out, Clock::time_point now) const {
  if (root_.launched && peek_exit(root_.pid)) return true;
  if (follower.root_ended() || recordings.all_failed()) return true;
  if (request_.cancelled != nullptr && *request_.cancelled) return true;
  if (const auto start = recordings.first_start()) {
    return may_time_out && request_.duration && now - *start >= *request_.duration;
  }
  if (root_.launched) return false;
  const RefusedProcess& refused = follower.refused();
  if (refused.pid == root_.pid && is_final(refused, root_.pid)) return true;
  const bool starting = refused.refusal.reason == Reason::Starting;
  return now - created_ >= (starting ? kWaitForInitialisation : kWaitForPython);
}

}  // namespace pysample::job
