// Each lane has a clock, which says when it would reach the present cell. Work moves the clock on,
// and a wait only brings it up to that of the lane which it awaits.
#include "replay.hpp"

#include <cmath>

#include "mpi/call_rules.hpp"

namespace pysample::analysis {
namespace {

using Coupling = Scenario::Coupling;

// Each arrival at a meeting is known only to one cell. Without this much play, the latest of those
// errors would be added at every meeting.
constexpr double kPlayAtMeetings = 1;

// The factor for time that two changes can each shorten.
double combined(double one, double other) {
  return one == 1 || other == 1 ? one * other : std::min(one, other);
}

class Replay {
 public:
  Replay(const JobRun& run, const Scenario& scenario) : run_(run), scenario_(scenario) {
    for (const RunRecording& recording : run.recordings) {
      std::vector<float>& factors = factors_.emplace_back();
      for (const State& state : recording.timeline.states)
        factors.push_back(
            static_cast<float>(state.kind == State::Kind::Unseen ? 1 : scenario.factor(state)));
    }
  }

  double gain() {
    std::vector<LaneId> unborn(run_.lanes.size());
    std::iota(unborn.rbegin(), unborn.rend(), 0);
    std::erase_if(unborn, [&](LaneId id) { return run_.lanes[id]->moments.empty(); });
    std::ranges::stable_sort(unborn, std::greater(),
                             [&](LaneId id) { return run_.lanes[id]->first; });
    for (Cell cell = run_.first; cell < run_.end; ++cell) {
      for (; !unborn.empty() && run_.lanes[unborn.back()]->first <= cell; unborn.pop_back())
        start(unborn.back(), cell);
      work(cell);
      if (scenario_.coupling != Coupling::Tight) share_out_tasks();
      wait(cell);
      std::erase_if(alive_,
                    [&](LaneId id) { return run_.lanes[id]->end() <= cell + 1 && finish(id); });
    }
    Cell end = run_.first;
    double new_end = 0;
    for (std::size_t index = 0; index < run_.job().ranks.size(); ++index) {
      const RunRecording& recording = run_.recordings[index];
      end = std::max(end, recording.timeline.main().end());
      new_end = std::max({new_end, clocks_[recording.main], finished_[index]});
    }
    return (static_cast<double>(end - run_.first) - new_end) * run_.step;
  }

 private:
  struct Worker {
    LaneId lane;
    bool waits, in_long_task;
    double cells;  // By which its clock has moved on.
  };
  // All but `earliest_end` describe the present cell.
  struct Pool {
    double earliest_end = 0;  // If its work so far were shared out evenly.
    double clocks = 0, cells = 0, workers = 0, least_clock = INFINITY;
    bool has_idle_worker = false;
  };
  struct Waiter {
    LaneId lane, root;
  };

  [[nodiscard]] double factor_at(LaneId id, Cell cell) const {
    const Lane& lane = *run_.lanes[id];
    return factors_[lane.recording][lane.moment(cell).state];
  }

  void start(LaneId id, Cell cell) {
    const LaneId starter = run_.starter_of(id);
    const bool is_on_its_own = starter == id || !run_.lanes[starter]->has(cell);
    clocks_[id] = is_on_its_own ? static_cast<double>(cell - run_.first) : clocks_[starter];
    alive_.push_back(id);
  }

  // Whoever has started a lane cannot end before it.
  bool finish(LaneId id) {
    const LaneId starter = run_.starter_of(id);
    const Lane& lane = *run_.lanes[id];
    if (starter != id && !lane.is_detached && lane.end() <= run_.lanes[starter]->end()) {
      double& latest = finished_[run_.lanes[starter]->recording];
      latest = std::max(latest, clocks_[id]);
    }
    return true;
  }

  void work(Cell cell) {
    waiters_.clear();
    pool_workers_.clear();
    for (const LaneId id : alive_) {
      const Lane& lane = *run_.lanes[id];
      const Lane::Moment moment = lane.moment(cell);
      const State& state = lane.states[moment.state];
      const bool waits = is_lane(moment.awaited) && state.kind != State::Kind::WaitsForGil;
      if (lane.is_in_pool) pool_workers_.push_back({id, waits, moment.in_long_task, 0});
      if (waits) {
        waiters_.push_back({id, run_.root_of(moment.awaited, cell)});
        if (lane.is_in_pool || cell >= lane.finished_at) finish(id);
        continue;
      }
      double cells = factors_[lane.recording][moment.state];
      if (is_lane(moment.awaited)) cells = combined(cells, factor_at(moment.awaited, cell));
      if (moment.awaited == Lane::kCore || state.resource == Resource::Core)
        cells *= scenario_.core_factor;
      if (scenario_.reaches_workers) cells = combined(cells, factor_of_starter(id, cell));
      clocks_[id] += cells;
      if (lane.is_in_pool) pool_workers_.back().cells = cells;
    }
  }

  [[nodiscard]] double factor_of_starter(LaneId id, Cell cell) const {
    const LaneId starter = run_.starter_of(id);
    const State& state = run_.lanes[starter]->at(cell);
    const bool awaits_workers = state.kind == State::Kind::Waits && state.wait != Wait::Lock;
    return starter != id && awaits_workers ? factor_at(starter, cell) : 1;
  }

  // While no worker of a pool is idle, tasks are waiting, and whoever is ahead would take them.
  // A long task cannot be shared, and the pool cannot end before its even share of all the work.
  void share_out_tasks() {
    const auto pool_of = [&](LaneId id) -> Pool& {
      const std::size_t recording = run_.lanes[id]->recording;
      const bool is_rank = run_.is_main(id);
      return pools_[2 * (recording - (is_rank ? run_.recordings[recording].rank : 0)) +
                    (is_rank ? 1 : 0)];
    };
    for (const Worker& worker : pool_workers_)
      pool_of(worker.lane) = {pool_of(worker.lane).earliest_end};
    for (const Worker& worker : pool_workers_) {
      Pool& pool = pool_of(worker.lane);
      pool.clocks += clocks_[worker.lane];
      pool.cells += worker.cells;
      ++pool.workers;
      pool.least_clock = std::min(pool.least_clock, clocks_[worker.lane]);
      pool.has_idle_worker = pool.has_idle_worker || worker.waits;
    }
    for (const Worker& worker : pool_workers_) {
      Pool& pool = pool_of(worker.lane);
      pool.earliest_end = std::max(pool.earliest_end + std::exchange(pool.cells, 0) / pool.workers,
                                   pool.least_clock);
      double& clock = clocks_[worker.lane];
      if (worker.waits) {
        clock = std::max(clock, pool.earliest_end);
      } else if (!pool.has_idle_worker && !worker.in_long_task) {
        clock = pool.clocks / pool.workers;
      }
    }
  }

  // Whether the awaited lane cannot go on from this cell without the waiter either.
  [[nodiscard]] bool is_meeting(LaneId id, Cell cell) const {
    const Lane& lane = *run_.lanes[id];
    if (scenario_.coupling == Coupling::Loose || lane.is_detached) return false;
    if (is_lane(lane.moment(cell + 1).awaited) && !lane.begins_call(cell + 1)) return false;
    if (scenario_.coupling == Coupling::Tight) return true;
    const State& state = lane.at(cell);
    return state.is_in_call() && run_.recording_of(id).timeline.resolves_steps &&
           !lane.is_in_pool && !run_.recording_of(id).is_master &&
           joins_ranks(run_.recording_of(id).timeline.calls[state.call]);
  }

  void wait(Cell cell) {
    for (const auto [id, root] : waiters_) {
      const double arrival = clocks_[id] - kPlayAtMeetings;
      if (arrival > clocks_[root] && is_meeting(id, cell)) clocks_[root] = arrival;
    }
    for (const auto [id, root] : waiters_) {
      const Lane& lane = *run_.lanes[id];
      clocks_[id] = std::max(clocks_[id], clocks_[root]);
      const State& state = lane.at(cell);
      if (state.kind == State::Kind::Waits && state.wait != Wait::Lock && run_.is_main(id))
        clocks_[id] = std::max(clocks_[id], finished_[lane.recording]);
    }
  }

  const JobRun& run_;
  const Scenario& scenario_;
  std::vector<std::vector<float>> factors_;                              // By recording and state.
  std::vector<double> clocks_ = std::vector<double>(run_.lanes.size());  // In cells.
  // By recording: the latest clock at which one of its workers has run out of work.
  std::vector<double> finished_ = std::vector<double>(run_.recordings.size());
  // Each recording has a pool of its workers, and the first of each job also one of the ranks.
  std::vector<Pool> pools_ = std::vector<Pool>(2 * run_.recordings.size());

  // The members below describe the present cell.
  std::vector<LaneId> alive_;
  std::vector<Waiter> waiters_;
  std::vector<Worker> pool_workers_;
};

}  // namespace

double replay(const JobRun& run, const Scenario& scenario) { return Replay(run, scenario).gain(); }

}  // namespace pysample::analysis
