#include "thread_stopper.hpp"

namespace pysample::capture {

// The thread's own time is exact only while it is off its core. Otherwise two results differ, and
// the proof fails.
std::optional<std::chrono::nanoseconds> ThreadStopper::cpu_time_of_others() {
  const auto total = control_.process_cpu_time();
  return total ? std::optional(*total - activity_.schedule().on_cpu) : std::nullopt;
}

Station* ThreadStopper::set_alarm(unsigned core) {
  if (process_.lone_runner != ids_.tid || activity_.schedule().is_estimated) return nullptr;
  Station* const station = control_.station_for_stop(core);
  if (station == nullptr) return nullptr;
  // Setting it again would make the kernel forget a tick that has met the thread in a long call.
  // But a ring is lost if the station is too busy for it, so no setting is trusted for long.
  if (is_set_ && setting_.listener == station->thread_id() &&
      control_.now() - setting_.time < kSampleTimeout) {
    return station;
  }
  setting_ = {station->thread_id(), control_.now(), cpu_time_of_others(),
              control_.moves_by_sleep()};
  if (!setting_.cpu_time_of_others || !setting_.moves_by_sleep || !control_.set_alarm(*station))
    return nullptr;
  is_set_ = true;
  process_.alarm_set_until = Clock::time_point::max();
  return station;
}

void ThreadStopper::forget_alarm(bool has_rung) {
  if (!std::exchange(is_set_, false)) return;
  if (!has_rung) control_.turn_alarm_off();
  process_.alarm_set_until = control_.now();
}

// The order matters. From the reading of its schedule on, any new time slice of the thread will
// show. Up to the reading of the station's own schedule, the station is known to have had the core.
Proof ThreadStopper::prove(Station& station) {
  RingEvidence evidence;
  if (!activity_.read_schedule()) return Proof::None;
  evidence.is_on_same_core = control_.core() == station.present_core() &&
                             control_.moves_by_sleep() == setting_.moves_by_sleep;
  // The time of a thread that runs elsewhere is not exact, and says nothing of the other threads.
  evidence.has_run_alone =
      (!evidence.is_on_same_core || cpu_time_of_others() == setting_.cpu_time_of_others) &&
      process_.have_others_slept(ids_.tid);
  evidence.may_be_in_call = evidence.is_on_same_core && control_.may_have_rung_in_call();
  evidence.wait = station.wait_for_core();
  return judge(evidence);
}

Observation ThreadStopper::request_stop(Station& station) {
  using Request = os::Tracer::Request;
  const Proof proof = prove(station);
  if (proof != Proof::Holds)
    return proof == Proof::TooLate ? Observation::TooLate : Observation::Refused;

  const std::uint64_t slices = activity_.schedule().slices;
  const Request request = control_.request_stop(station, [&] {
    for (int check = 0; check < kMaxFailures; ++check) {
      const auto start = control_.now();
      if (!activity_.has_stood_still(slices)) return false;
      if (station.check_timer.is_fresh(control_.now() - start)) return true;
    }
    return false;
  });
  if (request == Request::Sent) process_.refusals_in_a_row = 0;
  // The kernel also refuses a thread that is exiting.
  if (request != Request::Refused || control_.status().has_ended())
    return request == Request::Sent ? Observation::Requested : Observation::Refused;
  // Another pysample holds a thread only for a moment, whereas a debugger never lets go of it.
  return ++process_.refusals_in_a_row > kMaxFailures ? Observation::Refused : Observation::TooLate;
}

}  // namespace pysample::capture
