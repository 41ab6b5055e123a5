// Each lane has a clock, which says when it would reach the present cell. Work moves the clock on,
// and a wait only brings it up to that of the lane which it awaits.
#include "replay.hpp"

#include <cmath>

namespace pysample::analysis {
namespace {

using Coupling = Scenario::Coupling;

// Each arrival at a meeting is known only to one cell. Without this much play, the latest of those
// errors would be added at every meeting.
constexpr double kPlayAtMeetings = 1;
// The moves are worked out lane by lane for this many cells, while a lane's states are in the
// cache.
constexpr Cell kCellsAtOnce = 64;

// The factor for time that two changes can each shorten.
double combined(double one, double other) {
  return one == 1 || other == 1 ? one * other : std::min(one, other);
}

// What one lane does in one cell.
struct Move {
  LaneId lane = 0;
  LaneId root = Lane::kNobody;  // The end of its chain of waits, if it waits.
  float cells = 0;              // By which its clock moves on, before any wait.
  bool starts = false;
  bool is_spent = false;       // It has run out of work, and its starter needs what it has done.
  bool meets = false;          // The root cannot go on from this cell without it either.
  bool needs_workers = false;  // It cannot go on before those that are spent.
  bool is_in_pool = false;
  bool in_long_task = false;
};

class MoveMaker {
 public:
  MoveMaker(const JobRun& run, const Scenario& scenario) : run_(run), scenario_(scenario) {
    for (const RunRecording& recording : run.recordings) {
      std::vector<float>& factors = factors_.emplace_back();
      const bool is_changed = scenario.job == nullptr || scenario.job == recording.job;
      for (const State& state : recording.timeline.states)
        factors.push_back(static_cast<float>(
            is_changed && state.kind != State::Kind::Unseen ? scenario.factor(state) : 1));
    }
  }

  // `moves` has a list for each cell from `first` on.
  void add_moves(LaneId id, Cell first, std::span<std::vector<Move>> moves) const {
    const Lane& lane = *run_.lanes[id];
    const LaneId starter = run_.starter_of(id);
    const bool is_needed = starter != id && !lane.is_detached;
    const Cell end = std::min(lane.end(), first + std::ssize(moves));
    // A clock that no other lane reads need not be right at each cell, which spares most moves.
    const bool is_read = lane.is_awaited || lane.is_in_pool || is_needed || run_.is_starter(id);
    double unplayed = 0;
    for (Cell cell = std::max(first, lane.first); cell < end; ++cell) {
      const Lane::Moment moment = lane.moments[cell - lane.first];
      const State& state = lane.states[moment.state];
      const bool waits = is_lane(moment.awaited) && state.kind != State::Kind::WaitsForGil;
      if (!waits) unplayed += cells_of_work(id, cell);
      if (!is_read && cell != lane.first && cell + 1 < end) {
        const Lane::Moment next = lane.moments[cell + 1 - lane.first];
        if (!waits || (next.awaited == moment.awaited && !next.begins_call)) continue;
      }
      Move& move = moves[cell - first].emplace_back();
      move.lane = id;
      move.cells = static_cast<float>(std::exchange(unplayed, 0));
      move.starts = cell == lane.first;
      move.is_in_pool = lane.is_in_pool;
      move.in_long_task = moment.in_long_task;
      const bool is_out_of_work = waits && (lane.is_in_pool || cell >= lane.finished_at);
      move.is_spent =
          is_needed && (cell + 1 == lane.end() || is_out_of_work) && run_.lanes[starter]->has(cell);
      if (!waits) continue;
      move.root = run_.root_of(moment.awaited, cell);
      move.meets = is_meeting(lane, cell);
      move.needs_workers =
          state.kind == State::Kind::Waits && state.wait != Wait::Lock && run_.is_main(id);
    }
  }

 private:
  [[nodiscard]] double cells_of_work(LaneId id, Cell cell) const {
    const Lane& lane = *run_.lanes[id];
    const Lane::Moment moment = lane.moments[cell - lane.first];
    double cells = factors_[lane.recording][moment.state];
    if (is_lane(moment.awaited)) cells = combined(cells, factor_at(moment.awaited, cell));
    if (scenario_.core_factor != 1 &&
        (moment.awaited == Lane::kCore || lane.states[moment.state].resource == Resource::Core))
      cells *= scenario_.core_factor;
    if (scenario_.reaches_workers && run_.starter_of(id) != id)
      cells = combined(cells, factor_for_workers(run_.starter_of(id), cell));
    return cells;
  }

  [[nodiscard]] double factor_at(LaneId id, Cell cell) const {
    const Lane& lane = *run_.lanes[id];
    return factors_[lane.recording][lane.moment(cell).state];
  }

  [[nodiscard]] double factor_for_workers(LaneId starter, Cell cell) const {
    const State& state = run_.lanes[starter]->at(cell);
    return state.kind == State::Kind::Waits && state.wait != Wait::Lock ? factor_at(starter, cell)
                                                                        : 1;
  }

  [[nodiscard]] bool is_meeting(const Lane& lane, Cell cell) const {
    const Lane::Moment next = lane.moment(cell + 1);
    if (is_lane(next.awaited) && !next.begins_call) return false;
    if (scenario_.coupling == Coupling::Loose || lane.is_detached) return false;
    if (scenario_.coupling == Coupling::Tight) return true;
    const State& state = lane.at(cell);
    const RunRecording& recording = run_.recordings[lane.recording];
    return state.is_in_call() && recording.timeline.resolves_steps && !lane.is_in_pool &&
           !recording.is_master && recording.timeline.joining_calls[state.call];
  }

  const JobRun& run_;
  const Scenario& scenario_;
  std::vector<std::vector<float>> factors_;  // By recording and state.
};

class Clocks {
 public:
  Clocks(const JobRun& run, bool shares_tasks) : run_(run), shares_tasks_(shares_tasks) {}

  void play(Cell cell, std::span<const Move> moves) {
    bool has_pool = false;
    for (const Move& move : moves) {
      if (move.starts) start(move.lane, cell);
    }
    for (const Move& move : moves) {
      clocks_[move.lane] += move.cells;
      has_pool = has_pool || move.is_in_pool;
      if (!move.is_spent) continue;
      double& latest = spent_[run_.lanes[run_.starter_of(move.lane)]->recording];
      latest = std::max(latest, clocks_[move.lane]);
    }
    if (has_pool && shares_tasks_) share_out_tasks(moves);
    for (const Move& move : moves) {
      if (move.meets)
        clocks_[move.root] = std::max(clocks_[move.root], clocks_[move.lane] - kPlayAtMeetings);
    }
    for (const Move& move : moves) {
      double& clock = clocks_[move.lane];
      if (move.root != Lane::kNobody) clock = std::max(clock, clocks_[move.root]);
      if (move.needs_workers) clock = std::max(clock, spent_[run_.lanes[move.lane]->recording]);
    }
  }

  // The seconds by which the first job has ended sooner.
  [[nodiscard]] double gain() const {
    Cell end = run_.first;
    double new_end = 0;
    for (std::size_t index = 0; index < run_.job().ranks.size(); ++index) {
      const RunRecording& recording = run_.recordings[index];
      end = std::max(end, recording.timeline.main().end());
      new_end = std::max({new_end, clocks_[recording.main], spent_[index]});
    }
    return (static_cast<double>(end - run_.first) - new_end) * run_.step;
  }

 private:
  // All but `earliest_end` describe the present cell.
  struct Pool {
    double earliest_end = 0;  // If its work so far were shared out evenly.
    double clocks = 0, cells = 0, workers = 0, least_clock = INFINITY;
    bool has_idle_worker = false;
  };

  void start(LaneId id, Cell cell) {
    const LaneId starter = run_.starter_of(id);
    const bool is_on_its_own = starter == id || !run_.lanes[starter]->has(cell - 1);
    clocks_[id] = is_on_its_own ? static_cast<double>(cell - run_.first) : clocks_[starter];
  }

  Pool& pool_of(LaneId id) {
    const std::size_t recording = run_.lanes[id]->recording;
    return run_.is_main(id) ? pools_of_ranks_[recording - run_.recordings[recording].rank]
                            : pools_of_workers_[recording];
  }

  // While no worker of a pool is idle, tasks are waiting, and whoever is ahead would take them.
  // A long task cannot be shared, and the pool cannot end before its even share of all the work.
  void share_out_tasks(std::span<const Move> moves) {
    const auto for_each_worker = [&](const auto& visit) {
      for (const Move& move : moves) {
        if (move.is_in_pool) visit(move, pool_of(move.lane), clocks_[move.lane]);
      }
    };
    for_each_worker([](const Move&, Pool& pool, double) { pool = {pool.earliest_end}; });
    for_each_worker([](const Move& move, Pool& pool, double clock) {
      pool.clocks += clock;
      pool.cells += move.cells;
      ++pool.workers;
      pool.least_clock = std::min(pool.least_clock, clock);
      pool.has_idle_worker = pool.has_idle_worker || move.root != Lane::kNobody;
    });
    for_each_worker([](const Move& move, Pool& pool, double& clock) {
      pool.earliest_end = std::max(pool.earliest_end + std::exchange(pool.cells, 0) / pool.workers,
                                   pool.least_clock);
      if (move.root != Lane::kNobody) {
        clock = std::max(clock, pool.earliest_end);
      } else if (!pool.has_idle_worker && !move.in_long_task) {
        clock = pool.clocks / pool.workers;
      }
    });
  }

  const JobRun& run_;
  const bool shares_tasks_;
  std::vector<double> clocks_ = std::vector<double>(run_.lanes.size());  // In cells.
  // By recording: the latest clock at which one of its workers has run out of work.
  std::vector<double> spent_ = std::vector<double>(run_.recordings.size());
  // Both are by recording. A pool of ranks is at the first recording of its job.
  std::vector<Pool> pools_of_workers_ = std::vector<Pool>(run_.recordings.size());
  std::vector<Pool> pools_of_ranks_ = pools_of_workers_;
};

}  // namespace

double replay(const JobRun& run, const Scenario& scenario) {
  const MoveMaker maker(run, scenario);
  Clocks clocks(run, scenario.coupling != Coupling::Tight);
  std::vector<LaneId> unborn(run.lanes.size()), alive;
  std::iota(unborn.rbegin(), unborn.rend(), 0);
  std::ranges::stable_sort(unborn, std::greater(), [&](LaneId id) { return run.lanes[id]->first; });
  std::vector<std::vector<Move>> moves(kCellsAtOnce);
  for (Cell first = run.first; first < run.end; first += kCellsAtOnce) {
    for (; !unborn.empty() && run.lanes[unborn.back()]->first < first + kCellsAtOnce;
         unborn.pop_back())
      alive.push_back(unborn.back());
    std::erase_if(alive, [&](LaneId id) { return run.lanes[id]->end() <= first; });
    for (const LaneId id : alive) maker.add_moves(id, first, moves);
    for (Cell cell = 0; cell < kCellsAtOnce; ++cell) {
      clocks.play(first + cell, moves[cell]);
      moves[cell].clear();
    }
  }
  return clocks.gain();
}

}  // namespace pysample::analysis
