#include "pysample/capture/thread_policy.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;
using Phase = SampleState::Phase;

// Time for a thread to get past the instructions in which its stack was torn. On a crowded core the
// thread must first wait out the time slices of others, so each retry waits four times as long.
constexpr auto kFirstRetryDelay = 40us;
// Later ticks are not written while a sample is under way, so this bounds what a kill can lose.
constexpr auto kSampleTimeout = 250ms;
// If the worker that should hold a core has not got it after several time slices, something like a
// real-time thread is keeping the worker off that core.
constexpr auto kCoreTimeout = 100ms;
// A snapshot is checked early, since its timer keeps interrupting a thread that is in the kernel.
constexpr auto kFirstSnapshotCheck = 250us;
// The longest time between two checks of whether a thread that waits for a CPU has run.
constexpr auto kLongestCheckInterval = 2ms;

Decision act(SampleState state, Phase phase, Action action) {
  state.phase = phase;
  return {state, action};
}

Decision wait(SampleState state, Phase phase, Clock::time_point deadline) {
  state.deadline = deadline;
  return act(state, phase, Action::Wait);
}

Decision last_look(SampleState state) {
  state.is_last_look = true;
  return act(state, Phase::Looking, Action::LookMoving);
}

Decision after_failure(SampleState state, Observation failure, Clock::time_point now) {
  if (state.is_last_look) return act(state, Phase::Idle, Action::ReportUnreadable);
  if (++state.failures >= kMaxFailures || now >= state.began + kSampleTimeout)
    return last_look(state);
  if (failure == Observation::Moved) return act(state, Phase::Looking, Action::Look);
  return wait(state, Phase::AwaitingRetry,
              now + kFirstRetryDelay * (1 << 2 * (state.failures - 1)));
}

Decision after_waiting(const SampleState& state, Observation observation) {
  if (!state.is_under_way()) return {state, Action::Wait};
  if (state.phase == Phase::AwaitingSnapshot) {
    return observation == Observation::Cancelled ? act(state, Phase::Idle, Action::KeepReport)
                                                 : Decision{state, Action::CollectSnapshot};
  }
  if (observation == Observation::Woken)
    return {state, state.phase == Phase::AwaitingCore ? Action::Look : Action::Wait};
  if (observation == Observation::TimeIsUp && state.phase == Phase::AwaitingRetry)
    return act(state, Phase::Looking, Action::Look);
  if (observation == Observation::TimeIsUp && state.phase == Phase::AwaitingCore)
    return act(state, Phase::Looking, Action::LookMoving);
  return last_look(state);
}

}  // namespace

Decision decide(SampleState state, Observation observation, Clock::time_point now) {
  if (state.phase == Phase::Ended) return {state, Action::Wait};
  const auto limit = state.began + kSampleTimeout;
  switch (observation) {
    case Observation::HasRun:
      if (state.is_under_way()) return {state, Action::Wait};
      return {{.phase = Phase::Looking, .began = now}, Action::Look};
    case Observation::Woken:
    case Observation::TimeIsUp:
    case Observation::Cancelled:
      return after_waiting(state, observation);
    case Observation::Stopped:
      // A stop still arrives after the sample has given up waiting for it.
      if (state.phase != Phase::AwaitingStop) return {state, Action::Wait};
      return act(state, Phase::Looking, Action::ReadStopped);

    case Observation::Gone:
      return act(state, Phase::Ended, Action::EndThread);
    case Observation::ReadForStop:
      if (state.is_last_look) break;
      return act(state, Phase::AwaitingStop, Action::RequestStop);
    case Observation::ReadForSnapshot:
      if (state.is_last_look) break;
      return act(state, Phase::AwaitingSnapshot, Action::RequestSnapshot);
    case Observation::Torn:
    case Observation::Moved:
      return after_failure(state, observation, now);
    case Observation::CorePending:
      if (state.phase == Phase::AwaitingCore) return {state, Action::Wait};
      return wait(state, Phase::AwaitingCore, std::min(now + kCoreTimeout, limit));
    case Observation::CoreUnavailable:
      return act(state, Phase::Looking, Action::LookMoving);

    case Observation::Requested:
      return wait(state, state.phase,
                  state.phase == Phase::AwaitingStop ? limit : now + kFirstSnapshotCheck);
    case Observation::Withdrawn:
      return last_look(state);
    case Observation::TracerBusy:
      if (now >= limit) break;
      return wait(state, Phase::AwaitingRetry, now + kFirstRetryDelay);

    case Observation::NotYetRun:
      if (now >= limit && state.phase == Phase::AwaitingRetry) return last_look(state);
      if (now >= limit) return act(state, Phase::Idle, Action::KeepReport);
      if (now < state.deadline) return {state, Action::Wait};
      return wait(state, state.phase,
                  now + std::min<Clock::duration>(now - state.began, kLongestCheckInterval));
    case Observation::SnapshotFailed:
      return act(state, Phase::Idle, Action::KeepReport);

    case Observation::Read:
    case Observation::Refused:
    case Observation::SnapshotMatches:
      break;
  }
  return act(state, Phase::Idle, Action::Report);
}

}  // namespace pysample::capture
