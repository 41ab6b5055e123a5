#include "thread_sampler.hpp"

namespace pysample::capture {

bool ThreadSampler::check_for_change(Station& station) {
  using Change = ThreadActivity::Change;
  // The thread has died instead of stopping, or the station has had to let it go unread.
  if (sample_.phase == SampleState::Phase::AwaitingStop && !station_->awaits_stop())
    observe(Observation::Overdue, station);
  if (sample_.is_under_way()) observe(Observation::TickCame, station);
  if (!sample_.takes_ticks() || activity_.tick() == process_.tick) return false;
  const Change change = activity_.check();
  if (change == Change::Gone) observe(Observation::Gone, station);
  if (change == Change::WaitsForCpu) report_.add_state({process_.tick, activity_.state()});
  return change == Change::HasRun;
}

void ThreadSampler::begin_sample(Station& station) {
  activity_.begin_sample(process_.tick, process_.tick_time);
  is_schedule_fresh_ = true;
  run(Observation::HasRun, station);
}

void ThreadSampler::observe(Observation observation, Station& station) {
  is_schedule_fresh_ = false;
  if (observation == Observation::AlarmRang) stopper_.forget_alarm(true);
  run(observation, station);
}

void ThreadSampler::take_stop(const std::optional<os::ThreadContext>& stopped,
                              const std::function<void()>& release, Station& station) {
  read_stopped_ = [&] {
    return stopped ? reader_.read_stopped(station, *stopped, release) : Observation::Gone;
  };
  observe(Observation::Stopped, station);
  read_stopped_ = nullptr;
}

void ThreadSampler::run(Observation observation, Station& station) {
  for (std::optional<Observation> next = observation; next;) {
    const Decision decision = decide(sample_, *next, control_->now());
    sample_ = decision.state;
    const bool may_have_snapshot = sample_.phase == SampleState::Phase::AwaitingSnapshot ||
                                   sample_.phase == SampleState::Phase::AwaitingTimedSnapshot;
    if (!may_have_snapshot && std::exchange(awaits_snapshot_, false)) control_->end_snapshot();
    next = perform(decision.action, station);
  }
  if (!sample_.has_alarm) stopper_.forget_alarm(false);
}

std::optional<Observation> ThreadSampler::perform(Action action, Station& station) {
  switch (action) {
    case Action::Look:
    case Action::LookMoving:
      return look(action, station);
    case Action::HandOver:
      return go_on_at(control_->station_for_look(reader_.core()));
    case Action::RequestSnapshot:
      awaits_snapshot_ = control_->request_snapshot(station);
      return go_on_at(awaits_snapshot_ ? &station : nullptr);
    case Action::CollectSnapshot:
      return collect_snapshot(station);
    case Action::RequestTimedSnapshot:
      return request_timed_snapshot(station);
    case Action::CollectTimedSnapshot:
      return collect_timed_snapshot(station);
    case Action::SetAlarm:
      return go_on_at(stopper_.set_alarm(reader_.core()));
    case Action::RequestStop:
      reader_.forget_core();
      station_ = &station;
      return stopper_.request_stop(station);
    case Action::ReadStopped:
      return read_stopped_();
    case Action::Wait:
      break;
    case Action::Finish:
      report_.release();
      break;
    case Action::ReportUnreadable:
      activity_.note_look(std::nullopt, false, true);
      report_.add_unreadable({activity_.tick(), activity_.state()});
      break;
    case Action::EndThread:
      report_.add_end({std::max(process_.tick, activity_.tick()), activity_.state()});
      break;
  }
  return std::nullopt;
}

// A look proves that the thread stood still by comparing its schedule before and after.
Observation ThreadSampler::look(Action action, Station& station) {
  station_ = &station;
  if (!std::exchange(is_schedule_fresh_, false) && !activity_.read_schedule())
    return Observation::Gone;
  return action == Action::Look ? reader_.look(station)
                                : reader_.look_moving(station, sample_.is_last_look);
}

Observation ThreadSampler::go_on_at(Station* station) {
  if (station == nullptr) return Observation::Refused;
  station_ = station;
  return Observation::Requested;
}

Observation ThreadSampler::collect_snapshot(Station& station) {
  using State = ThreadControl::SnapshotState;
  const bool is_due =
      control_->now() >= sample_.deadline || sample_.deadline == Clock::time_point::max();
  const State state = control_->take_snapshot(station.copier.snapshot(), is_due);
  if (state == State::Taken) return reader_.read_snapshot(station, &station == station_);
  if (state == State::NotYetRun) return Observation::NotYetRun;
  if (state == State::Blocked) return Observation::Mismatch;
  reader_.forget_core();
  return activity_.read_schedule() ? Observation::InKernel : Observation::Gone;
}

Observation ThreadSampler::request_timed_snapshot(Station& station) {
  const bool is_ahead = activity_.tick() > process_.tick;
  timed_ = {process_.tick + (is_ahead ? 2 : 1), process_.coming_ticks[is_ahead ? 1 : 0],
            activity_.schedule().waiting};
  return go_on_at(control_->request_snapshot_at(timed_.time, station) ? &station : nullptr);
}

Observation ThreadSampler::collect_timed_snapshot(Station& station) {
  // The snapshot of a later tick must wait, since the next tick has not been taken yet.
  if (timed_.tick > process_.tick + 1) return Observation::NotYetRun;
  if (control_->take_snapshot(station.copier.snapshot(), false) ==
      ThreadControl::SnapshotState::Taken) {
    // Before Linux 3.14 a snapshot cannot be timed, and comes at once.
    if (control_->now() < timed_.time) return Observation::InKernel;
    if (&station != station_) return Observation::Torn;
    return reader_.read_timed_snapshot(station, timed_.tick, timed_.time);
  }
  if (timed_.tick > process_.tick) return Observation::NotYetRun;
  if (!activity_.read_schedule()) return Observation::Gone;
  // Unless the thread has lost its core for long enough to explain the delay, it is in the kernel.
  const auto lost = activity_.schedule().waiting - timed_.waiting;
  return lost < control_->now() - timed_.time ? Observation::InKernel : Observation::Mismatch;
}

std::pair<TickNumber, Clock::time_point> ThreadSampler::open_since() const {
  if (sample_.phase == SampleState::Phase::AwaitingTimedSnapshot) return {timed_.tick, timed_.time};
  return report_.held_since().value_or(std::pair(activity_.tick(), sample_.began));
}

}  // namespace pysample::capture
