// The steps of one sample of one thread, as a pure function. ThreadSampler carries out each action
// and passes what it observed to the next call, until the action is to wait or the sample is over.
#pragma once

#include <cstdint>

#include "pysample/capture/options.hpp"

namespace pysample::capture {

enum class Observation : std::uint8_t {
  // From outside.
  HasRun,     // At a tick: the thread's last sample no longer holds.
  Woken,      // A core may be held now, or a snapshot be ready.
  TimeIsUp,   // The deadline has come.
  Cancelled,  // Sampling pauses or ends.
  Stopped,    // The stop that was asked for has come.
  NotYetRun,  // It has had no CPU since it was found torn, or since a snapshot was requested.

  // Of a look or a reading.
  Gone,             // The thread has ended, or runs another program.
  Read,             // Its stack is consistent, and as whole as it can be.
  ReadForStop,      // Its Python stack is consistent, and a stop would give the rest unseen.
  ReadForSnapshot,  // Its Python stack is consistent, and a snapshot may give the rest.
  Torn,             // It is in the middle of a call or a return.
  Moved,            // It ran while it was being read.
  CorePending,
  CoreUnavailable,

  // Of a request.
  Requested,
  Refused,
  Withdrawn,   // The thread ran after the look, and cannot be seized again for now.
  TracerBusy,  // Another pysample holds the thread for a moment.

  // Of collecting a snapshot.
  SnapshotMatches,
  SnapshotFailed,  // The thread stayed in the kernel, or has left the call that was sampled.
};

enum class Action : std::uint8_t {
  Look,        // Reads a blocked thread, or a running one while it is kept off its core.
  LookMoving,  // Likewise, but a running thread may go on.
  RequestStop,
  ReadStopped,
  RequestSnapshot,  // Also reports the Python stack, which stands unless a later report replaces
                    // it.
  CollectSnapshot,
  // After these, the policy has nothing to do until an observation comes from outside.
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

inline constexpr int kMaxFailures = 6;

Decision decide(SampleState state, Observation observation, Clock::time_point now);

}  // namespace pysample::capture
