#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "pysample/capture/batch.hpp"
#include "pysample/capture/meter.hpp"
#include "pysample/capture/options.hpp"

namespace pysample::capture {

struct Counts {
  std::uint64_t ticks = 0;    // Those with at least one thread to sample.
  std::uint64_t samples = 0;  // One per thread and tick.
  std::uint64_t missed_ticks = 0;
};

// What the capture thread has found out, for another thread to act on.
struct News {
  struct Event {
    pid_t pid;
    Clock::time_point time;  // Of the tick that saw it.
    pid_t parent = 0;        // For a child.
  };
  // Processes that are no longer sampled: they ended, or called exec and need inspecting anew.
  std::vector<Event> departures;
  std::vector<Event> children;  // Of sampled processes. A child may be listed more than once.
  // Processes whose interpreter has ended. They are still sampled, and may start another.
  std::vector<Event> without_python;
  bool has_births = false;      // The host has new processes or threads.
  std::vector<Notice> notices;  // Each kind comes once.
  std::exception_ptr failure;   // What has ended the capture thread.
};

// A process to sample. It takes the place of an earlier Target with the same pid.
struct Arrival {
  std::shared_ptr<Target> target;
  RecordingId recording;
  std::unique_ptr<Meter> meter;
  // If the process is known to have been there at the latest tick, it is sampled for that tick too.
  Clock::time_point known_since;
};

// Samples processes on one clock, on a thread of its own: the capture thread. The program's threads
// wait while the capture thread holds them, so the capture thread must not block. It reads only
// /proc and the program's memory, and leaves files and the terminal to other threads. SIGCHLD and
// os::kWakeSignal must be blocked in every thread. SIGCHLD must not be ignored, and only the
// sampler's threads may consume it.
class Sampler {
 public:
  // The capture thread calls these, so they must not block.
  struct Hooks {
    // There is news, the first tick has been taken, or Options::own_child has ended.
    std::function<void()> wake;
    // Whether to stop at once, as after a crash. Threads that wait for the capture thread call this
    // hook too.
    std::function<bool()> is_abandoned;
  };

  Sampler(const Options& options, BatchSink& sink, ReadingSource& readings, Hooks hooks);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  void add(Arrival arrival);
  News take_news();
  [[nodiscard]] Counts counts() const;

  // Runs `action` while no thread of the program is held.
  void while_paused(const std::function<void()>& action);
  // Returns once the sink has been given the last batch.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pysample::capture
