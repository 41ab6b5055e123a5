#include "thread_policy.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;
using Phase = SampleState::Phase;

// Time for a thread to get past the instructions in which its stack was torn.
constexpr Clock::duration kShortestRetryDelay = 40us;
// A snapshot is checked early, since its timer keeps interrupting a thread that is in the kernel.
constexpr auto kSnapshotCheck = 600us;

// A timed snapshot misses a thread that is in the kernel, and the look that follows may come after
// the system call. With this many ordinary samples after each miss, the time that system calls lose
// in this way stays under 1.6% of the thread's time.
constexpr int kSamplesAfterMiss = 64;

Decision act(SampleState state, Phase phase, Action action) {
  state.phase = phase;
  state.deadline = Clock::time_point::max();
  state.has_alarm = state.has_alarm && state.is_under_way();
  return {state, action};
}

Decision wait(SampleState state, Phase phase, Clock::time_point deadline) {
  state.phase = phase;
  state.deadline = deadline;
  return {state, Action::Wait};
}

Decision finish(const SampleState& state) { return act(state, Phase::Idle, Action::Finish); }

Decision after_quick_completion(SampleState state) {
  state.samples_until_timed = std::max(state.samples_until_timed - 1, 0);
  if (state.samples_until_timed > 0) return finish(state);
  return act(state, Phase::AwaitingTimedSnapshot, Action::RequestTimedSnapshot);
}

// The tick looks at the thread as usual if this leaves it without a sample.
Decision while_timed(const SampleState& state, Observation observation) {
  switch (observation) {
    case Observation::TickCame:
    case Observation::Woken:
      return {state, Action::CollectTimedSnapshot};
    case Observation::CompletedAtOnce:
      return after_quick_completion(state);
    case Observation::Gone:
      return act(state, Phase::Ended, Action::EndThread);
    case Observation::InKernel:
    case Observation::Mismatch:
    case Observation::Torn:
    case Observation::Refused:
    case Observation::Overdue:
      return finish(state);
    default:
      return {state, Action::Wait};
  }
}

// Whatever shows that the thread does not simply compute puts timed snapshots off.
int samples_until_timed(const SampleState& state, Observation observation) {
  if (observation == Observation::InKernel) return kSamplesAfterMiss;
  const bool is_unsteady =
      observation == Observation::Read || observation == Observation::Completed ||
      observation == Observation::Mismatch || observation == Observation::Refused;
  return std::max(state.samples_until_timed, is_unsteady ? kSamplesUntilTimed : 0);
}

Decision last_look(SampleState state) {
  state.is_last_look = true;
  return act(state, Phase::Looking, Action::LookMoving);
}

// On a crowded core the thread must first wait out the time slices of others, so each delay is as
// long as all the earlier ones together.
Decision look_later(const SampleState& state, Clock::time_point now) {
  return wait(state, Phase::AwaitingRetry, now + std::max(kShortestRetryDelay, now - state.began));
}

Decision after_failed_look(SampleState state, Observation failure, Clock::time_point now) {
  if (state.is_last_look) return act(state, Phase::Idle, Action::ReportUnreadable);
  if (++state.failures >= kMaxFailures) return last_look(state);
  if (failure == Observation::Moved) return act(state, Phase::Looking, Action::Look);
  return look_later(state, now);
}

// Asks for registers once more, in the way that `phase` waits for.
Decision ask_again(SampleState state, Phase phase) {
  if (++state.failures >= kMaxFailures) return finish(state);
  return act(state, phase,
             phase == Phase::AwaitingSnapshot ? Action::RequestSnapshot : Action::SetAlarm);
}

Decision after_waking(const SampleState& state, Clock::time_point now) {
  if (state.phase == Phase::AwaitingSnapshot) return {state, Action::CollectSnapshot};
  const bool may_look = state.phase == Phase::AwaitingStation ||
                        (state.phase == Phase::AwaitingRetry && now >= state.deadline);
  return may_look ? act(state, Phase::Looking, Action::Look) : Decision{state, Action::Wait};
}

Decision after_grant(SampleState state, Clock::time_point now) {
  if (state.phase == Phase::AwaitingSnapshot && !state.is_in_wait)
    return wait(state, state.phase, now + kSnapshotCheck);
  state.has_alarm = state.has_alarm || state.phase == Phase::AwaitingAlarm;
  return act(state, state.phase, Action::Wait);
}

Decision after_refusal(const SampleState& state) {
  if (state.phase == Phase::AwaitingStation) return act(state, Phase::Looking, Action::LookMoving);
  // A kernel tick hardly ever meets a thread that yields, so its alarm would mostly ring after the
  // wait. It gets one if the next tick finds it in the same call.
  if (state.phase == Phase::AwaitingSnapshot)
    return act(state, Phase::AwaitingAlarm, state.is_in_wait ? Action::Wait : Action::SetAlarm);
  return finish(state);
}

}  // namespace

Decision decide(SampleState state, Observation observation, Clock::time_point now) {
  if (state.phase == Phase::Ended) return {state, Action::Wait};
  state.samples_until_timed = samples_until_timed(state, observation);
  if (state.phase == Phase::AwaitingTimedSnapshot) return while_timed(state, observation);
  switch (observation) {
    case Observation::TickCame:
      // No station watches a snapshot whose thread was waiting for a CPU when it was due.
      return {state,
              state.phase == Phase::AwaitingSnapshot ? Action::CollectSnapshot : Action::Wait};
    case Observation::HasRun:
      if (!state.takes_ticks()) return {state, Action::Wait};
      return {{.phase = Phase::Looking,
               .has_alarm = state.has_alarm,
               .samples_until_timed = state.samples_until_timed,
               .began = now},
              Action::Look};
    case Observation::Woken:
      return after_waking(state, now);
    case Observation::Overdue:
      if (state.phase == Phase::AwaitingStation || state.phase == Phase::AwaitingRetry)
        return last_look(state);
      break;
    case Observation::AlarmRang:
      state.has_alarm = false;
      if (state.phase != Phase::AwaitingAlarm) return {state, Action::Wait};
      return act(state, Phase::AwaitingStop, Action::RequestStop);
    case Observation::Stopped:
      // A stop still arrives after the sample has given up waiting for it.
      return {state, state.phase == Phase::AwaitingStop ? Action::ReadStopped : Action::Wait};

    case Observation::Gone:
      return act(state, Phase::Ended, Action::EndThread);
    case Observation::Glimpsed:
    case Observation::GlimpsedAgain:
    case Observation::GlimpsedInWait:
      if (state.is_last_look) break;
      state.is_in_wait = observation == Observation::GlimpsedInWait;
      // Snapshots have failed at this place, and each further try would cost several interrupts.
      if (observation == Observation::GlimpsedAgain && state.has_alarm)
        return act(state, Phase::AwaitingAlarm, Action::SetAlarm);
      return act(state, Phase::AwaitingSnapshot, Action::RequestSnapshot);
    case Observation::Torn:
      if (state.phase == Phase::AwaitingSnapshot) return ask_again(state, Phase::AwaitingSnapshot);
      if (state.phase == Phase::AwaitingStop) return ask_again(state, Phase::AwaitingAlarm);
      return after_failed_look(state, observation, now);
    case Observation::Moved:
      return after_failed_look(state, observation, now);
    case Observation::OnOtherCore:
      if (++state.failures >= kMaxFailures) return last_look(state);
      return act(state, Phase::AwaitingStation, Action::HandOver);

    case Observation::Requested:
      return after_grant(state, now);
    case Observation::Refused:
    case Observation::InKernel:
      return after_refusal(state);
    case Observation::TooLate:
      return ask_again(state, Phase::AwaitingAlarm);
    case Observation::NotYetRun:
      if (state.phase != Phase::AwaitingSnapshot) return look_later(state, now);
      // The thread waits for a CPU. Its snapshot will wake the station, or else a tick looks at it.
      return now < state.deadline ? Decision{state, Action::Wait}
                                  : act(state, state.phase, Action::Wait);

    case Observation::CompletedAtOnce:
      return after_quick_completion(state);
    case Observation::Read:
    case Observation::Completed:
    case Observation::Mismatch:
      break;
  }
  return finish(state);
}

}  // namespace pysample::capture
