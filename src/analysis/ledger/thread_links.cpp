// Whom a thread awaits among the threads and processes of its recording, and in other jobs.
//
// A sample shows how a thread waits, but not for whom. As among ranks, the one that counts is the
// last to arrive, so each wait is followed from its end, among the threads that are busy then.
#include "run.hpp"

namespace pysample::analysis {
namespace {

// Only so many busy threads are considered for one wait, which bounds the time for a huge pool.
constexpr std::size_t kMaxCandidates = 64;

class ThreadLinker {
 public:
  ThreadLinker(const JobRun& run, RunRecording& recording)
      : run_(run), recording_(recording), lanes_(recording.timeline.lanes) {}

  void link() {
    if (lanes_.size() == 1) return;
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

  // How well a busy thread fits a wait that ends at this cell. At 0 it does not fit at all.
  [[nodiscard]] double fit(std::uint32_t waiter, std::uint32_t other, Cell cell) const {
    const Lane& lane = lanes_[other];
    const State &wait = lanes_[waiter].at(cell), &now = lane.at(cell);
    if (other == waiter || (wait.wait == Wait::Child && now.process == wait.process)) return 0;
    const bool is_worker = other == 0 || lane.is_worker();
    const bool is_pipe = wait.resource == Resource::OtherEnd;
    if (is_pipe && (now.process == wait.process || !now.is_runnable)) return 0;
    // A producer that never has to wait looks detached too, so it is the last choice for a
    // consumer.
    if (lane.is_detached) return wait.awaits_stage() ? 1 + (now.is_runnable ? 1 : 0) : 0;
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
    // A worker that waits for workers of its own looks for them in its process first.
    const bool is_own = waiter != 0 && wait.wait == Wait::Workers && now.process == wait.process;
    return 3 + (is_worker ? 2 : 0) + (is_own ? 2 : 0) + (finishes ? 1 : 0) + busy_shares_[other];
  }

  [[nodiscard]] std::uint32_t holder_of_gil(std::uint32_t waiter, Cell cell) const {
    const auto holder = std::ranges::find_if(busy_, [&](std::uint32_t other) {
      return lanes_[other].at(cell).holds_gil &&
             lanes_[other].at(cell).process == lanes_[waiter].at(cell).process;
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
      if (lanes_[index].is_worker() && !lanes_[index].is_detached && is_busy(index, cell))
        return index;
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
                          (state.kind == State::Kind::Waits && state.uses_queue());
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

bool may_have_started(const RunRecording& parent, const Job& job) {
  const RankSummary& starter = parent.summary();
  if (parent.job->ranks.size() > 1 || !job.has_launcher() ||
      job.ranks.front().header.interval != starter.header.interval)
    return false;
  // A launcher such as mpiexec has no recording, so its ranks' parent is not known to be a child.
  const bool may_use_launcher = std::ranges::any_of(parent.timeline.states, [](const State& state) {
    return state.is_in_call() || state.wait == Wait::Child;
  });
  return std::ranges::any_of(job.ranks, [&](const RankSummary& rank) {
    if (rank.header.host != starter.header.host || rank.start > starter.end) return false;
    const bool is_child =
        std::ranges::any_of(starter.processes, [&](const ProcessSummary& process) {
          return process.process.pid == rank.processes.front().process.parent_pid;
        });
    const bool ends_within = rank.end < starter.end + kNegligibleShare * starter.time.total();
    return is_child || (may_use_launcher && ends_within);
  });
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
