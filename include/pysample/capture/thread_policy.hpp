// The steps of one sample of one thread, as a pure function. ThreadSampler carries out each action
// and passes what it observed to the next call, until the action is to wait or the sample is over.
#pragma once

#include <cstdint>

#include "pysample/capture/options.hpp"

namespace pysample::capture {

enum class Observation : std::uint8_t {
  // Events that start or resume a sample.
  HasRun,     // At a tick: the thread's last sample no longer holds.
  Woken,      // A core may be held now, or a snapshot be ready.
  TimeIsUp,   // The deadline has come.
  Cancelled,  // Sampling pauses or ends.
  Stopped,    // The stop that was asked for has come.
  NotYetRun,  // The thread has had no CPU since a torn read, or since a snapshot request.

  // Results of a look, which is one attempt to read the thread's stacks.
  Gone,             // The thread has ended, or runs another program.
  Read,             // The stack is consistent, and as complete as it can be.
  ReadForStop,      // The Python stack is consistent, and a stop for native frames is safe.
  ReadForSnapshot,  // The Python stack is consistent; a snapshot may give native frames.
  Torn,             // The stack is inconsistent, as in the middle of a call or a return.
  Moved,            // The thread ran while it was being read.
  CorePending,
  CoreUnavailable,

  // Results of requesting a stop or a snapshot.
  Requested,
  Refused,
  Withdrawn,   // The thread ran after the look, and cannot be seized again for now.
  TracerBusy,  // Another pysample holds the thread for a moment.

  // Results of collecting a snapshot.
  SnapshotMatches,
  SnapshotFailed,  // The thread stayed in the kernel, or has left the call that was sampled.
};

enum class Action : std::uint8_t {
  Look,        // Reads a blocked thread, or a running one while it is kept off its core.
  LookMoving,  // Likewise, but a running thread may go on.
  RequestStop,
  ReadStopped,
  RequestSnapshot,  // Also reports the Python stack, in case the snapshot fails.
  CollectSnapshot,
  // After any of the following actions, the policy has nothing to do until the next event.
  Wait,
  Report,
  ReportUnreadable,
  KeepReport,
  EndThread,
};

struct SampleState {
  enum class Phase : std::uint8_t {
    Idle,
    Looking,
    AwaitingCore,
    AwaitingRetry,
    AwaitingStop,
    AwaitingSnapshot,
    Ended
  };
  Phase phase = Phase::Idle;
  int failures = 0;
  bool is_last_look = false;  // Whatever this look gives is the sample.
  Clock::time_point began;
  Clock::time_point deadline;  // Of a wait.

  [[nodiscard]] bool is_under_way() const { return phase != Phase::Idle && phase != Phase::Ended; }
};

struct Decision {
  SampleState state;
  Action action;
};

// Bounds the failed looks of one sample, and the refused stops in a row before the user is told.
inline constexpr int kMaxFailures = 6;

Decision decide(SampleState state, Observation observation, Clock::time_point now);

}  // namespace pysample::capture
