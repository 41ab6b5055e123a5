#include <random>

#include "catch.hpp"
#include "thread_policy.hpp"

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
    return see(Woken);
  }
  void await_alarm() {
    REQUIRE(see(HasRun) == Action::Look);
    REQUIRE(see(Glimpsed) == Action::RequestSnapshot);
    REQUIRE(see(Refused) == Action::SetAlarm);
    REQUIRE(see(Requested) == Action::Wait);
  }
};

// What ThreadSampler can observe when it carries out an action.
std::vector<Observation> outcomes_of(Action action) {
  switch (action) {
    case Action::Look:
      return {Gone, Read,  Glimpsed,    GlimpsedAgain, GlimpsedInWait,
              Torn, Moved, OnOtherCore, NotYetRun};
    case Action::LookMoving:
      return {Gone, Read, Glimpsed, GlimpsedAgain, GlimpsedInWait, Torn, Moved};
    case Action::HandOver:
    case Action::RequestSnapshot:
    case Action::RequestTimedSnapshot:
    case Action::SetAlarm:
      return {Requested, Refused};
    case Action::RequestStop:
      return {Requested, Refused, TooLate};
    case Action::ReadStopped:
      return {Gone, Completed, Mismatch, Torn};
    case Action::CollectSnapshot:
      return {Gone, Completed, CompletedAtOnce, Mismatch, InKernel, Torn, NotYetRun};
    case Action::CollectTimedSnapshot:
      return {Gone, CompletedAtOnce, Mismatch, InKernel, Torn, NotYetRun};
    default:
      return {};
  }
}

}  // namespace

TEST_CASE_METHOD(Policy, "A rank that yields in MPI gets an alarm only once its wait lasts") {
  see(HasRun);
  REQUIRE(see(GlimpsedInWait) == Action::RequestSnapshot);
  CHECK(see(Refused) == Action::Wait);
  CHECK(see(HasRun) == Action::Look);
  CHECK(see(GlimpsedAgain) == Action::RequestSnapshot);
  CHECK(see(Refused) == Action::SetAlarm);
}

TEST_CASE_METHOD(Policy, "A thread on another core is looked at by that core's station") {
  CHECK(see(HasRun) == Action::Look);
  CHECK(see(OnOtherCore) == Action::HandOver);
  SECTION("The station wakes") {
    CHECK(see(Requested) == Action::Wait);
    CHECK(see(HasRun) == Action::Wait);
    CHECK(see(Woken) == Action::Look);
  }
  SECTION("There is none") { CHECK(see(Refused) == Action::LookMoving); }
  SECTION("It never gets its core") {
    see(Requested);
    CHECK(see(Overdue) == Action::LookMoving);
    CHECK(see(Glimpsed) == Action::Finish);
  }
}

TEST_CASE_METHOD(Policy,
                 "A snapshot completes a glimpse, and an alarm follows if it cannot be taken") {
  see(HasRun);
  CHECK(see(Glimpsed) == Action::RequestSnapshot);
  CHECK(see(Requested) == Action::Wait);
  CHECK(reach_deadline() == Action::CollectSnapshot);
  SECTION("It is taken") { CHECK(see(Completed) == Action::Finish); }
  SECTION("The thread stays in the kernel") { CHECK(see(InKernel) == Action::SetAlarm); }
  SECTION("It may not stand for the glimpse") { CHECK(see(Mismatch) == Action::Finish); }
  SECTION("The thread waits for a CPU, and the station does not poll") {
    CHECK(see(NotYetRun) == Action::Wait);
    CHECK(state.deadline == Clock::time_point::max());
    CHECK(state.takes_ticks());
  }
}

TEST_CASE_METHOD(Policy, "An alarm stays set while ticks find the thread running") {
  await_alarm();
  CHECK(see(HasRun) == Action::Look);
  CHECK(see(GlimpsedAgain) == Action::SetAlarm);
  see(Requested);
  CHECK(state.has_alarm);
  see(HasRun);
  CHECK(see(Read) == Action::Finish);
  CHECK_FALSE(state.has_alarm);
}

TEST_CASE_METHOD(Policy, "A late ring is tried again, but not for ever") {
  await_alarm();
  for (int ring = 1; ring < kMaxFailures; ++ring) {
    REQUIRE(see(AlarmRang) == Action::RequestStop);
    REQUIRE(see(TooLate) == Action::SetAlarm);
    see(Requested);
  }
  see(AlarmRang);
  CHECK(see(TooLate) == Action::Finish);
}

TEST_CASE_METHOD(Policy, "A stop that comes after its sample has ended is not read") {
  await_alarm();
  see(AlarmRang);
  see(Requested);
  CHECK(see(Overdue) == Action::Finish);
  CHECK(see(Stopped) == Action::Wait);
}

TEST_CASE_METHOD(Policy, "A torn stack is read again at growing intervals") {
  see(HasRun);
  see(Torn);
  CHECK(see(Woken) == Action::Wait);
  int looks = 0;
  for (const auto began = now; now - began < kSampleTimeout; ++looks) {
    REQUIRE(reach_deadline() == Action::Look);
    REQUIRE(see(NotYetRun) == Action::Wait);
  }
  CHECK(looks < 20);
  CHECK(see(Overdue) == Action::LookMoving);
  CHECK(see(Torn) == Action::ReportUnreadable);
}

TEST_CASE("Whatever happens, only a ring leads to a stop, and an overdue sample ends") {
  std::mt19937 random(5);
  const auto one_of = [&](const std::vector<Observation>& all) {
    return all[random() % all.size()];
  };
  for (int round = 0; round < 500; ++round) {
    Policy policy;
    for (int step = 0; step < 40; ++step) {
      policy.now += std::chrono::microseconds(random() % 500);
      const Observation event =
          one_of({TickCame, HasRun, HasRun, Woken, Woken, AlarmRang, Stopped, Overdue});
      Action action = policy.see(event);
      REQUIRE((action != Action::RequestStop || event == AlarmRang));
      for (int actions = 0; !outcomes_of(action).empty(); ++actions) {
        REQUIRE(actions < 4 * kMaxFailures);
        action = policy.see(one_of(outcomes_of(action)));
        REQUIRE(action != Action::RequestStop);
      }
      REQUIRE(policy.state.phase != Phase::Looking);
      REQUIRE((event != Overdue || !policy.state.is_under_way()));
      REQUIRE((policy.state.is_under_way() || !policy.state.has_alarm));
    }
  }
}
