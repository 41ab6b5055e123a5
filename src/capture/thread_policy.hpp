// The steps of one sample of one thread, as a pure function. ThreadSampler carries out each action
// and passes what it observed to the next call, until the action is to wait or the sample is over.
//
// A *look* reads a thread's stacks without a stop. The kernel shows no registers of a running
// thread, so a look at one gives only a *glimpse*, which lacks the innermost native frames. The
// sample then waits for a second reading that has registers: a snapshot, or else a stop.
//
// That takes two wake-ups. So a thread that keeps computing gets a *timed snapshot* instead, which
// is asked for ahead of the next tick, and needs no look.
#pragma once

#include <cstdint>

#include "pysample/capture/options.hpp"

namespace pysample::capture {

enum class Observation : std::uint8_t {
  // Events that start or resume a sample.
  TickCame,   // At a tick, before anything else.
  HasRun,     // At a tick: the thread's last look no longer holds.
  Woken,      // The station that has the sample is awake.
  Overdue,    // The sample is older than kSampleTimeout, or sampling pauses or ends.
  AlarmRang,  // It has woken the station.
  Stopped,    // The stop that was asked for has come.

  // Results of a look.
  Gone,            // The thread has ended, or runs another program.
  Read,            // The stack is consistent, and as complete as it can be.
  Glimpsed,        // The stack is consistent, and registers would complete it.
  GlimpsedAgain,   // Likewise, at the same place as the glimpse that waits already.
  GlimpsedInWait,  // Likewise, at a new call of MPI, while the thread keeps yielding its core.
  Torn,            // The stack is inconsistent, as in the middle of a call or a return.
  Moved,           // The thread ran while it was being read.
  OnOtherCore,

  // Results of asking for a station, a snapshot, an alarm or a stop.
  Requested,
  Refused,
  TooLate,  // For a stop: the thread may have run since its alarm rang.

  // Results of collecting a snapshot or reading a stopped thread, beside Gone and Torn.
  Completed,
  CompletedAtOnce,  // By a snapshot of a thread that had its core, and then stood still.
  Mismatch,         // The reading may not stand for the glimpse.
  InKernel,         // A long system call keeps the snapshot from being taken.
  // Also a result of a look, if the stack is torn as it was before.
  NotYetRun,
};

enum class Action : std::uint8_t {
  Look,        // Reads a blocked thread, or a running one that the station keeps off its core.
  LookMoving,  // Likewise, but a running thread may go on.
  HandOver,    // To the station on the thread's core.
  RequestSnapshot,
  CollectSnapshot,
  RequestTimedSnapshot,
  CollectTimedSnapshot,
  SetAlarm,
  RequestStop,
  ReadStopped,
  // After any of the following actions, the policy has nothing to do until the next event.
  Wait,
  Finish,  // The sample is what has been read so far.
  ReportUnreadable,
  EndThread,
};

inline constexpr int kSamplesUntilTimed = 4;

struct SampleState {
  enum class Phase : std::uint8_t {
    Idle,
    Looking,
    AwaitingStation,
    AwaitingRetry,
    AwaitingSnapshot,
    AwaitingTimedSnapshot,
    AwaitingAlarm,
    AwaitingStop,
    Ended
  };
  Phase phase = Phase::Idle;
  int failures = 0;
  bool is_last_look = false;  // Whatever this look gives is the sample.
  bool is_in_wait = false;    // See GlimpsedInWait.
  bool has_alarm = false;     // An alarm stays set while later ticks look at the thread.
  // How many more samples in a row must be completed at once before snapshots are timed.
  int samples_until_timed = kSamplesUntilTimed;
  Clock::time_point began;
  // When the station should wake by itself. Most waits need no such time, since ticks end them.
  Clock::time_point deadline = Clock::time_point::max();

  [[nodiscard]] bool is_under_way() const { return phase != Phase::Idle && phase != Phase::Ended; }
  // Whether the next tick should wait a moment for a timed snapshot.
  [[nodiscard]] bool expects_timed_snapshot() const { return samples_until_timed <= 1; }
  // Whether a tick should ask if the thread has run.
  [[nodiscard]] bool takes_ticks() const {
    return phase == Phase::Idle || phase == Phase::AwaitingSnapshot ||
           phase == Phase::AwaitingAlarm;
  }
};

struct Decision {
  SampleState state;
  Action action;
};

// Bounds the failed tries of one sample, and the refused stops in a row before the user is told.
inline constexpr int kMaxFailures = 6;
// Later ticks are not written while a sample is under way, so this bounds what a kill can lose.
inline constexpr std::chrono::milliseconds kSampleTimeout{250};

Decision decide(SampleState state, Observation observation, Clock::time_point now);

}  // namespace pysample::capture
