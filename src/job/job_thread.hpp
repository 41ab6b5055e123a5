#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "follower.hpp"
#include "pysample/job/record.hpp"

namespace pysample::job {

struct Root {
  pid_t pid = 0;
  bool launched = false;
  std::optional<profile::Placement> placement;
  std::string job;  // In place of a pid: a scheduler's job, which has many roots.
};

// Starts the sampler and the recorder, and finds processes for them, until the root process ends,
// the duration is over or `stop` is called. Then it tells the listener. Errors on this thread go to
// Listener::failed and are not thrown.
class JobThread {
 public:
  // `is_complete` is called on the job thread once sampling has ended.
  JobThread(Root root, const Request& request, Listener& listener, os::StallWatch& stalls,
            std::function<bool()> is_complete);
  JobThread(const JobThread&) = delete;
  JobThread& operator=(const JobThread&) = delete;
  ~JobThread();

  void stop();
  [[nodiscard]] bool is_stopping() const { return is_stopping_; }
  // Runs `action` while no thread of the program is held.
  void while_paused(const std::function<void()>& action);

  // True once Listener::finished has returned. SIGURG then wakes the thread that made this object.
  [[nodiscard]] bool done() const { return done_; }

 private:
  void run();
  void record(Recordings& recordings, Summary& summary);
  void follow(capture::Sampler& sampler, Follower& follower, const Recordings& recordings);
  bool awaits_ticks(const capture::Sampler& sampler, const Recordings& recordings);
  bool should_end(const Follower& follower, const Recordings& recordings, bool may_time_out,
                  capture::Clock::time_point now) const;
  [[nodiscard]] capture::Clock::time_point next_check(const Recordings& recordings,
                                                      capture::Clock::time_point now) const;
  void wake();
  void set_sampler(capture::Sampler* sampler);

  const Root root_;
  const Request& request_;
  Listener& listener_;
  os::StallWatch& stalls_;
  const std::function<bool()> is_complete_;
  const capture::Clock::time_point created_ = capture::Clock::now();
  // When the first search that found a Python ended, and how many ticks there had been by then.
  std::optional<std::pair<capture::Clock::time_point, std::uint64_t>> found_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_woken_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::mutex sampler_mutex_;  // Held during a pause, so that no sampler begins or goes away.
  capture::Sampler* sampler_ = nullptr;
  std::atomic<bool> done_ = false;
  const pthread_t owner_ = ::pthread_self();
  std::thread thread_;
};

}  // namespace pysample::job
