#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "outside_search.hpp"
#include "pysample/job/record.hpp"
#include "recordings.hpp"

namespace pysample::job {

// Finds the Python processes among a process and its descendants, and hands them to the sampler.
// The others are watched, because they may start a Python or turn into one.
class Follower {
 public:
  using Clock = capture::Clock;

  Follower(pid_t root, const capture::Options& options, capture::Sampler& sampler,
           recorder::Recorder& recorder, Recordings& recordings);

  // Does what is due. Call it whenever the sampler has news, and at next_due().
  void update(const capture::News& news, Clock::time_point now);
  [[nodiscard]] Clock::time_point next_due() const { return std::min(next_due_, next_search_); }

  // Once the root has ended and the sampler has stopped: notes the Python processes that go on.
  void find_survivors();
  // The processes that have been left out since the last call.
  std::vector<LeftOut> take_left_out();

  [[nodiscard]] bool root_ended() const { return root_ended_; }
  // Of the reasons for which processes were not sampled, the one that tells the user most.
  [[nodiscard]] const RefusedProcess& refused() const { return refused_; }

 private:
  using Recording = Recordings::Recording;

  struct Watched {
    Recording* inherited = nullptr;
    Clock::time_point since;  // When it was found, or last seen to have called exec.
    Clock::time_point next_look;
    Clock::time_point next_inspection;
    std::chrono::nanoseconds cpu_time{-1};
    std::string executable;
    bool ran_since_inspection = true;
    Clock::time_point span_start;  // Since then, it has not been judged whether it computes.
    std::chrono::nanoseconds cpu_at_span_start{};
  };
  // The watched processes of one recording.
  struct Children {
    std::map<pid_t, std::string> busy;  // With their names.
    std::chrono::nanoseconds cpu_time{};
    Clock::time_point next_report;
  };

  [[nodiscard]] std::optional<Recording*> recording_of(pid_t pid) const;
  void search_outside(Clock::time_point now);
  void watch(pid_t pid, Recording* inherited, Clock::time_point first_look);
  // Returns the number of threads that it asked.
  std::size_t watch_children(pid_t pid, Recording* inherited, Clock::time_point first_look);
  void look_at_watched(Clock::time_point now);
  // These two return whether the process is still to be watched.
  bool look(pid_t pid, Watched& process, Clock::time_point now);
  bool inspect(pid_t pid, Watched& process, Clock::time_point now);
  void note_work(pid_t pid, Watched& process, std::chrono::nanoseconds cpu, Clock::time_point now,
                 bool is_last);
  void note_gone(pid_t pid);

  pid_t root_;
  pid_t self_;
  const capture::Options& options_;
  capture::Sampler& sampler_;
  recorder::Recorder& recorder_;
  Recordings& recordings_;
  std::map<pid_t, Watched> watched_;
  std::map<pid_t, Recording*> sampled_;
  std::map<const Recording*, Children> children_;
  Clock::time_point next_due_ = Clock::time_point::max();
  bool root_ended_ = false;
  RefusedProcess refused_;
  Recording* root_recording_ = nullptr;
  std::optional<OutsideSearch> outside_;  // Empty if children are not wanted.
  Clock::time_point next_search_ = Clock::time_point::max();
  std::set<pid_t> spawned_;
  std::map<LeftOut::Reason, std::vector<pid_t>> left_out_;
};

}  // namespace pysample::job
