#include <random>

#include "catch.hpp"
#include "pysample/capture/stop_safety.hpp"
#include "pysample/capture/thread_policy.hpp"

using namespace pysample::capture;
using namespace std::chrono_literals;
using enum Observation;
using Phase = SampleState::Phase;

namespace {

// One thread's policy, with a clock that the test moves.
struct Policy {
  SampleState state;
  Clock::time_point now{1h};

  Action see(Observation observation) {
    const Decision decision = decide(state, observation, now);
    state = decision.state;
    return decision.action;
  }
  Action reach_deadline() {
    now = state.deadline;
    return see(TimeIsUp);
  }
};

// What ThreadSampler can observe when it carries out an action.
std::vector<Observation> outcomes_of(Action action) {
  switch (action) {
    case Action::Look:
      return {Gone, Read, ReadForStop, ReadForSnapshot, Torn, Moved, CorePending, CoreUnavailable};
    case Action::LookMoving:
      return {Gone, Read, ReadForStop, ReadForSnapshot, Torn, Moved};
    case Action::RequestStop:
      return {Requested, Refused, TracerBusy, Withdrawn};
    case Action::ReadStopped:
      return {Gone, Read, Torn};
    case Action::RequestSnapshot:
      return {Requested, Refused};
    case Action::CollectSnapshot:
      return {SnapshotMatches, SnapshotFailed, NotYetRun};
    default:
      return {};
  }
}

constexpr CodeHistory kComputes{.user_time = 10, .kernel_time = 1};

}  // namespace

TEST_CASE("A running thread is looked at, then stopped, then read") {
  Policy policy;
  CHECK(policy.see(HasRun) == Action::Look);
  CHECK(policy.see(ReadForStop) == Action::RequestStop);
  CHECK(policy.see(Requested) == Action::Wait);
  CHECK(policy.see(HasRun) == Action::Wait);
  CHECK(policy.see(Woken) == Action::Wait);
  CHECK(policy.see(Stopped) == Action::ReadStopped);
  CHECK(policy.see(Read) == Action::Report);
  CHECK(policy.state.phase == Phase::Idle);
}

TEST_CASE("A stop that does not come gives way to the Python stack, and is ignored when it comes") {
  Policy policy;
  for (const auto observation : {HasRun, ReadForStop, Requested}) policy.see(observation);
  CHECK(policy.reach_deadline() == Action::LookMoving);
  CHECK(policy.see(ReadForStop) == Action::Report);
  CHECK(policy.see(Stopped) == Action::Wait);
}

TEST_CASE("Retries outlast the time slices of other threads on a crowded core") {
  Policy policy;
  const auto began = policy.now;
  policy.see(HasRun);
  // The thread gets no CPU for 10 ms, and so stays in the middle of a call.
  while (policy.now < began + 10ms) {
    REQUIRE(policy.see(Torn) == Action::Wait);
    REQUIRE(policy.reach_deadline() == Action::Look);
  }
  CHECK(policy.see(Read) == Action::Report);
}

TEST_CASE("A torn thread that gets no CPU uses up no retries") {
  Policy policy;
  const auto began = policy.now;
  for (const auto observation : {HasRun, Torn}) policy.see(observation);
  while (policy.state.deadline < began + 200ms) {
    policy.now = policy.state.deadline;
    REQUIRE(policy.see(NotYetRun) == Action::Wait);
  }
  CHECK(policy.reach_deadline() == Action::Look);
  CHECK(policy.see(ReadForStop) == Action::RequestStop);
}

TEST_CASE("A stack that is never consistent is reported as unreadable") {
  Policy policy;
  policy.see(HasRun);
  for (int failure = 1; failure < kMaxFailures; ++failure)
    REQUIRE(policy.see(Moved) == Action::Look);
  CHECK(policy.see(Moved) == Action::LookMoving);
  CHECK(policy.see(Torn) == Action::ReportUnreadable);
}

TEST_CASE("A core that comes late is used, and one that never comes is done without") {
  Policy policy;
  policy.see(HasRun);
  CHECK(policy.see(CorePending) == Action::Wait);
  const auto deadline = policy.state.deadline;
  policy.now += 1ms;
  CHECK(policy.see(Woken) == Action::Look);
  CHECK(policy.see(CorePending) == Action::Wait);
  CHECK(policy.state.deadline == deadline);
  CHECK(policy.reach_deadline() == Action::LookMoving);
}

TEST_CASE("A snapshot waits for a thread that has no CPU, but not for one in the kernel") {
  Policy policy;
  for (const auto observation : {HasRun, ReadForSnapshot, Requested}) policy.see(observation);
  CHECK(policy.reach_deadline() == Action::CollectSnapshot);
  CHECK(policy.see(NotYetRun) == Action::Wait);
  CHECK(policy.state.deadline > policy.now);
  CHECK(policy.see(Woken) == Action::CollectSnapshot);
  CHECK(policy.see(SnapshotFailed) == Action::KeepReport);
}

TEST_CASE("Whatever is observed, a sample ends soon, and a cancelled one at once") {
  std::mt19937 random(12);
  const auto pick = [&](const std::vector<Observation>& all) { return all[random() % all.size()]; };
  for (int round = 0; round < 20'000; ++round) {
    Policy policy;
    const auto began = policy.now;
    bool is_cancelled = false;
    Action action = policy.see(HasRun);
    for (int step = 0; policy.state.is_under_way(); ++step) {
      if (step == 1000) FAIL("the sample never ends");
      if (const auto outcomes = outcomes_of(action); !outcomes.empty()) {
        action = policy.see(pick(outcomes));
        continue;
      }
      if (is_cancelled) FAIL("a cancelled sample waits");
      const Observation event = pick({TimeIsUp, TimeIsUp, Woken, Stopped, Cancelled});
      is_cancelled = event == Cancelled;
      action = event == TimeIsUp ? policy.reach_deadline() : policy.see(event);
    }
    REQUIRE(policy.now - began < 300ms);
    REQUIRE(action != Action::Wait);
  }
}

TEST_CASE("A thread with Python frames is never stopped unless it stands still") {
  for (const Code code :
       {Code::Interpreter, Code::Mpi, Code::Numerical, Code::System, Code::Foreign}) {
    for (const auto snapshots : {Snapshots::Allowed, Snapshots::Forbidden, Snapshots::NotYetKnown})
      CHECK(choose_route({code, kComputes, false, true, snapshots}) != Route::Stop);
  }
}

TEST_CASE("Bytecode and numerical libraries are stopped, and Python's system calls never") {
  for (const auto snapshots : {Snapshots::Allowed, Snapshots::Forbidden}) {
    CHECK(choose_route({Code::Interpreter, {}, true, true, snapshots}) == Route::Stop);
    CHECK(choose_route({Code::Numerical, {}, true, true, snapshots}) == Route::Stop);
    CHECK(choose_route({Code::System, kComputes, true, true, snapshots}) != Route::Stop);
  }
  CHECK(choose_route({Code::Interpreter, {.was_in_risky_call = true}, true}) == Route::None);
}

TEST_CASE("Foreign code is stopped only without snapshots, once it has been seen to compute") {
  const auto route = [](const CodeHistory& history, Snapshots snapshots) {
    return choose_route({Code::Foreign, history, true, true, snapshots});
  };
  CHECK(route(kComputes, Snapshots::Allowed) == Route::Snapshot);
  CHECK(route(kComputes, Snapshots::NotYetKnown) == Route::None);
  CHECK(route(kComputes, Snapshots::Forbidden) == Route::Stop);
  CHECK(route({}, Snapshots::Forbidden) == Route::None);

  CodeHistory history = kComputes;
  history.was_in_risky_call = true;
  CHECK(route(history, Snapshots::Forbidden) == Route::None);
  history = {};
  history.add({.user = 100'000}, 1);
  history.add({.kernel = 24}, 1);
  CHECK(route(history, Snapshots::Forbidden) == Route::None);
}

TEST_CASE("Bytecode between the calls of foreign code is no proof that this code computes") {
  CodeHistory history;
  // Of every ten samples, nine are of bytecode, and one is of a system call.
  for (int round = 0; round < 100; ++round) {
    history.add({.user = 9, .kernel = 1}, 10);
    REQUIRE(choose_route({Code::Foreign, history, true, true, Snapshots::Forbidden}) ==
            Route::None);
  }
}

TEST_CASE("Once seen in a call that a stop can cut short, only MPI is still stopped") {
  const CodeHistory history{.was_in_risky_call = true, .is_numerical = true};
  for (const Code code : {Code::Interpreter, Code::Numerical, Code::System, Code::Foreign})
    CHECK(choose_route({code, history, true}) != Route::Stop);
  CHECK(choose_route({Code::Mpi, history, true}) == Route::Stop);
}
