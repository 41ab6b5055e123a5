#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>

#include "station.hpp"

namespace pysample::capture {

// The capture thread's station, and the pinned ones with their threads. The capture thread makes
// this object.
class Stations {
 public:
  struct Post {
    unsigned core;
    Station::Task task;

    auto operator<=>(const Post&) const = default;
  };

  explicit Stations(const Options& options);
  Stations(const Stations&) = delete;
  Stations& operator=(const Stations&) = delete;
  ~Stations() { end_threads(); }

  // Any station may call this. It starts the core's thread if need be. Null if that fails.
  Station* on(Post post);

  [[nodiscard]] const Options& options() const { return options_; }

  // The rest is for the capture thread.
  Station& own() { return own_; }
  // Call this at each tick that finds running threads, with the core of the only one, if there is
  // just one. Returns whether the capture thread has moved.
  bool follow(std::optional<unsigned> core);
  // Throws what has ended the thread of another station.
  void sleep_and_serve(Clock::time_point latest, bool hears_children);
  // Whether a child of this process may have ended since the last call.
  bool take_end_of_child() { return has_child_ended_ && has_child_ended_.exchange(false); }
  // Afterwards no thread of the program is held or traced.
  void end_threads();

 private:
  struct Pinned {
    explicit Pinned(const Options& options) : station(options, true) {}

    Station station;
    std::atomic<bool> has_ended = false;
    std::unique_ptr<os::PinnedThread> thread;
    Clock::time_point next_start;
  };

  void start(Post post, Pinned& pinned);
  void run(Station::Task task, Pinned& pinned);
  void pass_on(const os::Wake& wake, const Station& receiver);
  void join_ended_threads();

  const Options& options_;
  Station own_;
  std::optional<unsigned> followed_core_ = os::only_core_of(0), wanted_core_;
  int ticks_wanted_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> has_ended_thread_ = false;
  std::atomic<bool> has_child_ended_ = false;
  std::mutex mutex_;  // Guards the rest.
  std::map<Post, Pinned> pinned_;
  std::exception_ptr failure_;
};

}  // namespace pysample::capture
