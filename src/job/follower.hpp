#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "child_programs.hpp"
#include "job_search.hpp"
#include "outside_search.hpp"
#include "pysample/job/record.hpp"
#include "pysample/meters/meters.hpp"
#include "python_hosts.hpp"
#include "recordings.hpp"

namespace pysample::job {

// Finds the Python processes among a process and its descendants, and hands them to the sampler.
// A process without a running interpreter is watched, because it may start a Python or turn into
// one. It can be sampled meanwhile: after its interpreter has ended, or if it is likely to get one.
class Follower {
 public:
  using Clock = capture::Clock;

  struct Parts {
    capture::Sampler& sampler;
    meters::Meters& meters;
    meters::ChildLedger& ledger;
    recorder::Recorder& recorder;
    Recordings& recordings;
  };

  // Follows `root`, or else the processes of the scheduler's `job`.
  Follower(pid_t root, const std::string& job, const capture::Options& options, Parts parts);

  // Does what is due. Call it whenever the sampler has news, and at next_due().
  void update(const capture::News& news, Clock::time_point now);
  [[nodiscard]] Clock::time_point next_due() const { return std::min(next_due_, next_search_); }

  // Once the sampler has stopped: tells the recordings what their children have used in all.
  void report_last_of_children();
  // Once the root has ended and the sampler has stopped: notes the Python processes that go on.
  void find_survivors();
  // The processes that have been left out since the last call.
  std::vector<LeftOut> take_left_out();
  std::vector<capture::Notice> take_notices() { return std::exchange(notices_, {}); }

  [[nodiscard]] bool root_ended() const { return root_ended_; }
  // Of the reasons for which processes were not sampled, the one that tells the user most.
  [[nodiscard]] const RefusedProcess& refused() const { return refused_; }

 private:
  using Recording = Recordings::Recording;

  struct Origin {
    // That of its nearest sampled ancestor, or its own if it has been sampled.
    Recording* recording = nullptr;
    Recording* ancestor = nullptr;
  };
  struct Sampled {
    Origin origin;
    os::Address runtime = 0;  // Tells its interpreter from one that is loaded elsewhere.
  };
  struct Watched {
    Origin origin;
    Clock::time_point known_since;
    Clock::time_point since;  // When it was found, or last seen to call exec or to load Python.
    Clock::time_point next_look;
    Clock::time_point next_inspection;
    std::optional<std::chrono::nanoseconds> cpu_time;  // Empty until the first look.
    std::chrono::nanoseconds cpu_without_python{};     // As of the last look that found none.
    std::string executable;
    os::Stat stat;
    // These three compare with the last inspection, or are its result.
    bool ran_since_inspection = true;
    bool has_new_mappings = false;
    std::optional<capture::Refusal::Reason> refusal;
    // These two are empty while it is sampled, or if it belongs to no recording.
    std::optional<ChildPrograms::Program> program;
    std::optional<meters::ChildLedger::Account> account;
  };

  [[nodiscard]] std::optional<Recording*> recording_of(pid_t pid) const;
  void expect_births();
  void search_outside(Clock::time_point now);
  void watch(pid_t pid, Origin origin, Clock::time_point known_since);
  void watch_child(pid_t pid, Recording* recording, Clock::time_point known_since);
  // Returns the number of threads that it asked.
  std::size_t watch_children(pid_t pid, Recording* recording, Clock::time_point known_since);
  void look_at_watched(Clock::time_point now);
  // These three return whether the process is still to be watched.
  bool look(pid_t pid, Watched& process, Clock::time_point now);
  bool inspect(pid_t pid, Watched& process, Clock::time_point now);
  bool sample(std::shared_ptr<capture::Target> target, Watched& process, Clock::time_point now);
  bool needs_inspection(pid_t pid, const Watched& process, Clock::time_point now);
  bool is_likely_host(pid_t pid, const Watched& process);
  static void note_change(pid_t pid, Watched& process, const os::Stat& stat, Clock::time_point now);
  static void count_work(Watched& process, bool is_runnable, Clock::time_point time);

  pid_t root_;
  pid_t self_;
  const capture::Options& options_;
  Parts parts_;
  std::map<const Recording*, ChildPrograms> children_;
  std::map<pid_t, Watched> watched_;
  std::map<pid_t, Sampled> sampled_;
  PythonHosts hosts_;
  std::vector<capture::Notice> notices_;
  bool has_told_of_late_python_ = false;
  Clock::time_point next_children_report_;
  Clock::time_point next_due_ = Clock::time_point::max();
  bool root_ended_ = false;
  RefusedProcess refused_;
  Recording* root_recording_ = nullptr;
  std::optional<OutsideSearch> outside_;  // Empty if children are not wanted.
  std::optional<JobSearch> job_;
  Clock::time_point last_search_ = Clock::now();
  Clock::time_point next_search_ = Clock::time_point::max();
  std::set<pid_t> spawned_;
  std::map<LeftOut::Reason, std::vector<pid_t>> left_out_;
};

}  // namespace pysample::job
