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
};

// Samples until the root process ends, the duration is over or stop is called, then tells the
// listener. Nothing that goes wrong on this thread leaves it.
class SamplingThread {
 public:
  // `is_complete` is asked on that thread once sampling has ended.
  SamplingThread(Root root, const Request& request, Listener& listener,
                 std::function<bool()> is_complete);
  SamplingThread(const SamplingThread&) = delete;
  SamplingThread& operator=(const SamplingThread&) = delete;
  ~SamplingThread();

  void stop();
  // Runs `action` while no thread of the program is held.
  void while_paused(const std::function<void()>& action);

  // True once the listener has dealt with the files. A harmless signal then wakes the thread that
  // made this.
  [[nodiscard]] bool done() const { return done_; }

 private:
  enum class Order { Run, Pause, Stop };

  void run();
  void record(Recordings& recordings, Summary& summary);
  void follow(sampler::Sampler& sampler, Recordings& recordings);
  bool should_end(const Follower& follower, const Recordings& recordings,
                  sampler::Clock::time_point now) const;
  void give(Order order);
  void set_holding(bool holding);

  const Root root_;
  const Request& request_;
  Listener& listener_;
  const std::function<bool()> is_complete_;
  const sampler::Clock::time_point created_ = sampler::Clock::now();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Order> order_ = Order::Run;
  bool holding_ = true;  // Whether the sampler may be holding a thread.
  std::atomic<bool> done_ = false;
  const pthread_t owner_ = ::pthread_self();
  std::thread thread_;
};

}  // namespace pysample::job
