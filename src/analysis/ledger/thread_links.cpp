// Whom a thread awaits among the threads and processes of its recording, and in other jobs.
//
// A sample shows how a thread waits, but not for whom. As among ranks, the one that counts is the
// last to arrive, so each wait is followed from its end, among the threads that are busy then.
#include <set>

#include "run.hpp"

namespace pysample::analysis {
namespace {

// Only so many busy threads are considered for one wait, which bounds the time for a huge pool.
constexpr std::size_t kMaxCandidates = 64;

bool exchanges_items(const State& state) {
  return state.kind == State::Kind::Idle || state.wait == Wait::Item || state.wait == Wait::Room;
}

// A consumer comes back for more, and works in between.
bool works_between_waits(const Lane& lane) {
  constexpr int kLeastWaits = 5;
  int waits = 0;
  double waiting = 0, working = 0, work_since_wait = 0;
  bool was_waiting = false;
  for (const Lane::Moment moment : lane.moments) {
    const State& state = lane.states[moment.state];
    const bool is_waiting = state.kind == State::Kind::Waits;
    if (is_waiting && !was_waiting) {
      working += waits++ > 0 ? work_since_wait : 0;
      work_since_wait = 0;
    }
    waiting += is_waiting ? 1 : 0;
    work_since_wait += state.is_work() ? 1 : 0;
    was_waiting = is_waiting;
  }
  return waits >= kLeastWaits && working >= kNegligibleShare * waiting;
}

class ThreadLinker {
 public:
  ThreadLinker(const JobRun& run, RunRecording& recording)
      : run_(run), recording_(recording), lanes_(recording.timeline.lanes) {}

  void link() {
    const auto waits = [](const State& state) { return state.kind == State::Kind::Waits; };
    if (std::ranges::any_of(recording_.timeline.states, waits)) {
      for (Lane& lane : lanes_) lane.has_own_work = works_between_waits(lane);
    }
    if (lanes_.size() == 1) return;
    find_detached();
    keep_finished_workers();
    for (const Lane& lane : lanes_) {
      const auto busy =
          std::ranges::count(lane.moments, State::Kind::Busy,
                             [&](Lane::Moment moment) { return lane.states[moment.state].kind; });
      busy_shares_.push_back(static_cast<double>(busy) /
                             static_cast<double>(lane.moments.size() + 1));
    }
    for_each_cell([&](Cell cell) { note_lines_beside_locks(cell); });
    for_each_cell([&](Cell cell) {
      for (const std::uint32_t index : alive_) link(index, cell);
    });
  }

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  // Goes from the last cell to the first, and keeps `alive_` and `busy_` up to date.
  template <typename Visit>
  void for_each_cell(Visit visit) {
    std::vector<std::uint32_t> by_end(lanes_.size());
    std::iota(by_end.begin(), by_end.end(), 0);
    std::ranges::sort(by_end, {}, [&](std::uint32_t index) { return lanes_[index].end(); });
    alive_.clear();
    for (Cell cell = main_.end(); cell-- > main_.first;) {
      for (; !by_end.empty() && lanes_[by_end.back()].end() > cell; by_end.pop_back())
        alive_.push_back(by_end.back());
      std::erase_if(alive_, [&](std::uint32_t index) { return !lanes_[index].has(cell); });
      busy_.clear();
      for (const std::uint32_t index : alive_) {
        if (is_busy(index, cell) &&
            (busy_.size() < kMaxCandidates || lanes_[index].at(cell).holds_gil))
          busy_.push_back(index);
      }
      visit(cell);
    }
  }

  // While a thread waits for a lock, exactly one other is at a line under that lock. So those are
  // the lines that have the least company at such moments.
  void note_lines_beside_locks(Cell cell) {
    if (std::ranges::none_of(
            alive_, [&](std::uint32_t index) { return lanes_[index].at(cell).wait == Wait::Lock; }))
      return;
    const auto line_of = [&](std::uint32_t index) { return lanes_[index].at(cell).line; };
    for (const std::uint32_t index : busy_) {
      const auto at_line =
          static_cast<std::size_t>(std::ranges::count(busy_, line_of(index), line_of));
      auto& [solitude, cells] = lines_beside_locks_[line_of(index)];
      solitude += 1 / static_cast<double>(at_line * busy_.size());
      ++cells;
    }
  }

  [[nodiscard]] bool is_busy(std::uint32_t index, Cell cell) const {
    const State& state = lanes_[index].at(cell);
    if (cell >= lanes_[index].finished_at) return false;
    return state.kind == State::Kind::Busy || state.kind == State::Kind::WaitsForGil ||
           state.is_in_call() || state.has_compiled_child ||
           (index != 0 && state.wait == Wait::Child);
  }

  // A thread that never exchanges anything is detached if it lasts until the program ends. So is
  // one that ends as soon as the main thread turns to it, since it has then been told to stop.
  void find_detached() {
    std::vector<double> waits_before{0};
    for (const Lane::Moment moment : main_.moments)
      waits_before.push_back(waits_before.back() +
                             (main_.states[moment.state].kind == State::Kind::Waits ? 1 : 0));
    Cell last_own = main_.end() - 1;
    while (last_own > main_.first && main_.at(last_own).resource == Resource::Setup) --last_own;
    const auto waits_until = [&](Cell cell) {
      return waits_before[std::clamp(cell, main_.first, main_.end()) - main_.first];
    };
    for (Lane& lane : std::span(lanes_).subspan(1)) {
      const bool exchanges = std::ranges::any_of(lane.moments, [&](Lane::Moment moment) {
        return exchanges_items(lane.states[moment.state]);
      });
      if (lane.is_in_pool || exchanges) continue;
      const Cell last = std::min(lane.end() - 1, last_own);
      const bool is_awaited_at_end = main_.at(last).kind == State::Kind::Waits;
      const bool lasts =
          recording_.summary().has_exited && lane.end() > last_own + (is_awaited_at_end ? 1 : 0);
      const bool is_hardly_awaited = waits_until(lane.end()) - waits_until(lane.first) <
                                     kNegligibleShare * static_cast<double>(lane.moments.size());
      lane.is_detached = lasts || (is_awaited_at_end && is_hardly_awaited);
    }
  }

  // A worker that has ended leaves its core idle for as long as the main thread waits for the
  // others and starts no new one. For that time, its lane shares the main thread's wait.
  void keep_finished_workers() {
    std::set<Cell> starts{main_.end()};
    for (const Lane& lane : lanes_) starts.insert(std::min(lane.first, main_.end()));
    for (Lane& lane : std::span(lanes_).subspan(1)) {
      const auto next_start = starts.lower_bound(lane.end());
      if (lane.is_detached || !lane.has_user_code || lane.moments.empty() ||
          next_start == starts.end())
        continue;
      lane.finished_at = lane.end();
      while (lane.end() < *next_start && main_.at(lane.end()).wait == Wait::Workers)
        lane.moments.push_back({main_.moment(lane.end()).state});
    }
  }

  // How well a busy thread fits a wait that ends at this cell. At 0 it does not fit at all.
  [[nodiscard]] double fit(std::uint32_t waiter, std::uint32_t other, Cell cell) const {
    const Lane& lane = lanes_[other];
    const State &wait = lanes_[waiter].at(cell), &now = lane.at(cell);
    if (other == waiter || (wait.wait == Wait::Child && lane.process == lanes_[waiter].process))
      return 0;
    const bool is_worker = other == 0 || lane.has_user_code || lane.is_in_pool;
    const bool is_pipe = wait.resource == Resource::OtherEnd;
    if (is_pipe && (lane.process == main_.process || !now.is_runnable)) return 0;
    // A producer that never has to wait looks detached too, so it is the last choice for a
    // consumer.
    if (lane.is_detached) return wait.takes_input() ? 1 + (now.is_runnable ? 1 : 0) : 0;
    if (wait.wait == Wait::Lock && !is_worker) return 0;
    // A heartbeat may sleep beside any wait, also beside one that never ends.
    const bool may_be_heartbeat = !now.is_runnable && !lane.is_in_pool && !lane.has_own_work;
    const bool may_be_hang =
        (wait.wait == Wait::Signal || wait.wait == Wait::Lock) && !recording_.summary().has_exited;
    if (may_be_heartbeat && (wait.wait == Wait::None || wait.wait == Wait::Events || may_be_hang))
      return 0;
    if (wait.wait == Wait::Lock) {
      const auto [solitude, cells] = lines_beside_locks_.at(now.line);
      return 3 + solitude / cells;
    }
    // A stage of a pipeline that is busy now and then is not the one that holds the others up.
    const bool finishes = wait.wait == Wait::Workers && !is_busy(other, cell + 1);
    return 3 + (is_worker ? 2 : 0) + (finishes ? 1 : 0) + busy_shares_[other];
  }

  [[nodiscard]] std::uint32_t holder_of_gil(std::uint32_t waiter, Cell cell) const {
    const auto holder = std::ranges::find_if(busy_, [&](std::uint32_t other) {
      return lanes_[other].at(cell).holds_gil && lanes_[other].process == lanes_[waiter].process;
    });
    return holder == busy_.end() ? kNone : *holder;
  }

  [[nodiscard]] std::uint32_t last_to_arrive(std::uint32_t waiter, Cell cell) const {
    const Lane& lane = lanes_[waiter];
    // While the same wait goes on, so does the work that it is for.
    const LaneId later = lane.moment(cell + 1).awaited;
    if (is_lane(later) && lane.at(cell).wait != Wait::Lock &&
        lane.at(cell + 1).is_at_place_of(lane.at(cell))) {
      const std::uint32_t index = later - recording_.main;
      const bool is_worker = lanes_[index].has_user_code || lanes_[index].is_in_pool;
      if (is_worker && !lanes_[index].is_detached && is_busy(index, cell)) return index;
    }
    std::uint32_t chosen = kNone;
    double best = 0;
    for (const std::uint32_t other : busy_) {
      if (const double its_fit = fit(waiter, other, cell); its_fit > best)
        std::tie(best, chosen) = std::pair(its_fit, other);
    }
    return chosen;
  }

  void link(std::uint32_t index, Cell cell) {
    const State& state = lanes_[index].at(cell);
    std::uint32_t awaited = kNone;
    if (state.kind == State::Kind::WaitsForGil) {
      awaited = holder_of_gil(index, cell);
    } else if (state.kind == State::Kind::Waits ||
               (index == 0 && state.resource == Resource::OtherEnd)) {
      awaited = last_to_arrive(index, cell);
    }
    // A helper with nothing to do is ready whenever the main thread wants something of it.
    const bool is_spare = cell >= lanes_[index].finished_at || state.kind == State::Kind::Idle ||
                          state.kind == State::Kind::Unseen ||
                          (state.kind == State::Kind::Waits && exchanges_items(state));
    if (awaited == kNone && index != 0 && is_spare) awaited = 0;
    if (awaited != kNone) run_.link(lanes_[index], cell, recording_.main + awaited);
  }

  const JobRun& run_;
  RunRecording& recording_;
  std::vector<Lane>& lanes_;
  const Lane& main_ = lanes_.front();
  std::vector<double> busy_shares_;                                 // By lane.
  std::map<LineId, std::pair<double, double>> lines_beside_locks_;  // A sum, and its cells.
  std::vector<std::uint32_t> alive_, busy_;                         // At the present cell.
};

bool may_be_for_other_job(const State& state) {
  return state.is_in_call() || state.wait == Wait::Workers || state.wait == Wait::Child;
}

}  // namespace

void link_threads(JobRun& run, RunRecording& recording) { ThreadLinker(run, recording).link(); }

bool may_await_other_job(const RankTimeline& timeline) {
  return std::ranges::any_of(timeline.states, may_be_for_other_job);
}

void link_jobs(JobRun& run) {
  std::vector<LaneId> ranks;  // The last to end comes first.
  for (const RunRecording& recording : std::span(run.recordings).subspan(1))
    ranks.push_back(recording.main);
  std::ranges::stable_sort(ranks, std::greater(),
                           [&](LaneId lane) { return run.lanes[lane]->end(); });
  Lane& parent = *run.lanes.front();
  LaneId awaited = ranks.front();
  for (Cell cell = parent.end(); cell-- > parent.first;) {
    if (!may_be_for_other_job(parent.at(cell)) || run.needed_by(0, cell) != Lane::kNobody) continue;
    const auto is_at_work = [&](LaneId lane) {
      return run.lanes[lane]->has(cell) && run.lanes[lane]->at(cell).resource != Resource::Workers;
    };
    if (!is_at_work(awaited)) {
      const auto other = std::ranges::find_if(ranks, is_at_work);
      if (other == ranks.end()) continue;
      awaited = *other;
    }
    run.link(parent, cell, awaited);
  }
  // The workers of a pool that a master has spawned await that master while it works.
  for (const LaneId rank : ranks) {
    Lane& lane = *run.lanes[rank];
    for (Cell cell = lane.first; cell < lane.end(); ++cell) {
      if (lane.at(cell).resource != Resource::Workers) continue;
      lane.is_in_pool = true;
      if (parent.at(cell).kind == State::Kind::Busy) run.link(lane, cell, 0);
    }
  }
}

}  // namespace pysample::analysis
