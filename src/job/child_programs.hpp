#pragma once

#include <map>
#include <optional>
#include <string>

#include "pysample/meters/child_ledger.hpp"
#include "pysample/recorder/recorder.hpp"

namespace pysample::job {

// Tells one recording of its descendants that have no samples: which of them computes, and how much
// CPU time they have all used.
class ChildPrograms {
 public:
  using Clock = capture::Clock;

  // One such descendant, for as long as it is watched.
  class Program {
   public:
    Program(ChildPrograms& all, pid_t pid) : all_(all), pid_(pid) {}

    // `time` is the moment from which this look holds. Returns the CPU time since the last look.
    std::chrono::nanoseconds note_look(std::chrono::nanoseconds cpu, bool is_runnable,
                                       Clock::time_point time);
    // It has ended, or is sampled from now on.
    void note_end(Clock::time_point now);
    // Takes back its CPU time, since its own counters will have that.
    void withdraw();

   private:
    void set_busy(bool is_busy, Clock::time_point time);

    ChildPrograms& all_;
    pid_t pid_;
    std::optional<std::chrono::nanoseconds> first_cpu_;
    std::chrono::nanoseconds cpu_{}, cpu_at_span_start_{};
    Clock::time_point last_look_;
    Clock::time_point span_start_;  // Since then, it has not been judged whether it computes.
  };

  // Without `ledger`, the children that were never seen are left out.
  ChildPrograms(capture::RecordingId recording, recorder::Recorder& recorder,
                meters::ChildLedger* ledger)
      : recording_(recording), recorder_(recorder), ledger_(ledger) {}

  // Tells the recording how things stand from `time` on, if that is news.
  void report(Clock::time_point time);

 private:
  capture::RecordingId recording_;
  recorder::Recorder& recorder_;
  meters::ChildLedger* ledger_;
  std::map<pid_t, std::string> busy_;  // With their names.
  std::chrono::nanoseconds cpu_time_{};
  profile::CompiledChildren reported_;
};

}  // namespace pysample::job
