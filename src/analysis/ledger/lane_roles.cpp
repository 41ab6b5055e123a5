// What part each thread of a recording plays, judged by its whole lane.
#include <functional>
#include <set>

#include "findings/evidence.hpp"
#include "run.hpp"

namespace pysample::analysis {
namespace {

// A thread that is told to stop, or that is polled for, is seen to end this share of its time late
// at most, since a sleep must run out first.
constexpr double kLongestPause = 0.25;
// A loop shows itself by this many waits.
constexpr int kLeastWaits = 5;
// Finished workers stand for idle cores, and this many are enough to show that.
constexpr std::size_t kMaxFinishedWorkers = 16;

template <typename Predicate>
bool has_state(const Lane& lane, Predicate is_wanted) {
  return std::ranges::any_of(lane.moments, [&](Lane::Moment moment) {
    return std::invoke(is_wanted, lane.states[moment.state]);
  });
}

// A consumer comes back for more, and works in between.
bool works_between_waits(const Lane& lane) {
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

class RoleFinder {
 public:
  explicit RoleFinder(RunRecording& recording) : recording_(recording) {}

  void find() {
    for (const Lane& lane : helpers_) {
      for (const auto& [line, cells] : lane.work) ++lanes_by_line_[line];
    }
    find_pools();
    find_polling();
    find_detached();
    keep_finished_workers();
  }

 private:
  static LineId main_line_of(const Lane& lane) {
    const auto most =
        std::ranges::max_element(lane.work, {}, [](const auto& line) { return line.second; });
    return most == lane.work.end() ? kNoLine : most->first;
  }
  [[nodiscard]] bool has_twin(const Lane& lane) const {
    return !lane.work.empty() && lanes_by_line_.at(main_line_of(lane)) > 1;
  }

  // Threads that take from a queue and run the same code are a pool, whoever has written it.
  void find_pools() {
    const auto takes = [](const State& state) { return state.wait == Wait::Item; };
    std::set<LineId> tasks;
    for (const Lane& lane : helpers_) {
      if (!lane.is_in_pool && lane.has_user_code && has_twin(lane) && has_state(lane, takes))
        tasks.insert(main_line_of(lane));
    }
    for (Lane& lane : helpers_) {
      const auto is_task = [&](const auto& line) { return tasks.contains(line.first); };
      lane.is_in_pool =
          lane.is_in_pool || (lane.has_user_code && std::ranges::any_of(lane.work, is_task));
    }
  }

  // A main thread polls if it does nothing but sleep from the time that workers are busy until
  // soon after the last of them has finished. Such sleep becomes a wait for them.
  void find_polling() {
    const auto fills_queue = [](const State& state) { return state.wait == Wait::Room; };
    if (has_state(main_, &State::uses_queue) ||
        std::ranges::any_of(helpers_,
                            [&](const Lane& lane) { return has_state(lane, fills_queue); }))
      return;
    std::vector<bool> is_work_going_on(main_.moments.size() + 1);
    for (const Lane& lane : helpers_) {
      for (Cell cell = std::max(lane.first, main_.first);
           lane.is_worker() && cell < std::min(lane.end(), main_.end()); ++cell) {
        if (lane.at(cell).kind == State::Kind::Busy) is_work_going_on[cell - main_.first] = true;
      }
    }
    const auto sleeps = [&](Cell cell) {
      return main_.at(cell).resource == Resource::Timer && main_.at(cell).kind == State::Kind::Busy;
    };
    for (Cell first = main_.first, end = first; first < main_.end(); first = ++end) {
      Cell last_work = first - 1, work = 0;
      // A sample may fall on the loop's own test, between two sleeps.
      for (; sleeps(end) || (end > first && main_.at(end).is_work() && sleeps(end + 1)); ++end) {
        if (is_work_going_on[end - main_.first])
          std::tie(last_work, work) = std::pair(end, work + 1);
      }
      const auto cells = static_cast<double>(end - first);
      const bool outlasts_work =
          !is_work_going_on[std::min(end + 1, main_.end()) - main_.first] && end + 1 < main_.end();
      if (cells >= kLeastSamples && static_cast<double>(work) >= (1 - kLongestPause) * cells &&
          (outlasts_work || last_work + 1 < end))
        make_waits(first, end);
    }
  }

  void make_waits(Cell first, Cell end) {
    std::vector<State>& states = recording_.timeline.states;
    for (Lane::Moment& moment :
         std::span(main_.moments).subspan(first - main_.first, end - first)) {
      const auto [entry, is_new] = waiting_states_.try_emplace(moment.state, states.size());
      if (is_new) {
        State waiting = states[moment.state];
        std::tie(waiting.kind, waiting.wait) = std::pair(State::Kind::Waits, Wait::Workers);
        states.push_back(waiting);
      }
      if (states[moment.state].is_work()) --main_.work[states[moment.state].line];
      moment.state = entry->second;
    }
    for (Lane& lane : recording_.timeline.lanes) lane.states = states.data();
  }

  // A thread that never exchanges anything is detached if it lasts until the program ends. So is
  // one that ends as soon as the main thread turns to it, since it has then been told to stop.
  void find_detached() {
    // By cell: the waits of the main thread before it, and how long its present wait has lasted.
    std::vector<double> waits_before{0}, lasted;
    for (Cell cell = main_.first; cell < main_.end(); ++cell) {
      const State& state = main_.at(cell);
      const double waits = state.kind == State::Kind::Waits ? 1 : 0;
      waits_before.push_back(waits_before.back() + waits);
      lasted.push_back(
          waits *
          (1 + (!lasted.empty() && state.line == main_.at(cell - 1).line ? lasted.back() : 0)));
    }
    Cell last_own = main_.end() - 1;
    while (last_own > main_.first && main_.at(last_own).resource == Resource::Setup) --last_own;
    const auto index_of = [&](Cell cell) {
      return std::clamp(cell, main_.first, last_own) - main_.first;
    };
    const bool has_pool = std::ranges::any_of(helpers_, &Lane::is_in_pool);
    const auto exchanges = [](const State& state) {
      return state.kind == State::Kind::Idle || state.uses_queue();
    };
    for (Lane& lane : helpers_) {
      if (lane.is_in_pool || has_state(lane, exchanges)) continue;
      const Cell last = index_of(lane.end() - 1);
      const auto life = static_cast<double>(lane.moments.size());
      const auto asleep = std::ranges::count(
          lane.moments, Resource::Timer,
          [&](Lane::Moment moment) { return lane.states[moment.state].resource; });
      const bool is_joined_alone =
          main_.at(main_.first + last).wait == Wait::Workers && !has_twin(lane);
      const bool is_heartbeat =
          is_joined_alone && static_cast<double>(asleep) > (1 - kNegligibleShare) * life;
      // Beside a pool or a heartbeat, the main thread's earlier waits were for others.
      const double awaited = is_heartbeat || (has_pool && is_joined_alone)
                                 ? lasted[last]
                                 : waits_before[last + 1] - waits_before[index_of(lane.first)];
      const bool is_stopped =
          lasted[last] > 0 && awaited < (is_heartbeat ? kLongestPause : kNegligibleShare) * life;
      const bool lasts =
          recording_.summary().has_exited && lane.end() > last_own + (lasted[last] > 0 ? 1 : 0);
      lane.is_detached = is_stopped || lasts;
    }
  }

  // A worker that has ended leaves its core idle for as long as the main thread waits for the
  // others and starts no new one. For that time, its lane shares the main thread's wait.
  void keep_finished_workers() {
    std::map<Cell, std::size_t> kept_by_start{{main_.end(), 0}};
    for (const Lane& lane : helpers_) kept_by_start[std::min(lane.first, main_.end())];
    for (Lane& lane : helpers_) {
      const auto next_start = kept_by_start.lower_bound(lane.end());
      if (lane.is_detached || !lane.has_user_code || lane.moments.empty() ||
          next_start == kept_by_start.end() || ++next_start->second > kMaxFinishedWorkers)
        continue;
      lane.finished_at = lane.end();
      while (lane.end() < next_start->first && main_.at(lane.end()).wait == Wait::Workers)
        lane.moments.push_back({main_.moment(lane.end()).state});
    }
  }

  RunRecording& recording_;
  Lane& main_ = recording_.timeline.lanes.front();
  std::span<Lane> helpers_ = std::span(recording_.timeline.lanes).subspan(1);
  std::map<LineId, int> lanes_by_line_;  // How many of the helpers work there.
  std::map<std::uint32_t, std::uint32_t>
      waiting_states_;  // By the state of sleep that each replaces.
};

}  // namespace

void find_roles(RunRecording& recording) {
  RankTimeline& timeline = recording.timeline;
  if (std::ranges::count(timeline.states, State::Kind::Waits, &State::kind) > 0) {
    for (Lane& lane : timeline.lanes) lane.has_own_work = works_between_waits(lane);
  }
  if (timeline.lanes.size() > 1 && !timeline.main().moments.empty()) RoleFinder(recording).find();
}

}  // namespace pysample::analysis
