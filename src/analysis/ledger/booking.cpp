// A late rank is often doing the same as always while another waits for it: what made it late came
// earlier. So each lane is compared with its path, which goes back in time and moves to whichever
// lane is awaited. The path never waits, and so it has as much more time in other lines as the lane
// has spent waiting. Those lines are the causes.
#include "booking.hpp"

#include <cmath>
#include <future>

#include "cell_shares.hpp"
#include "findings/finders.hpp"
#include "in_parts.hpp"
#include "replay.hpp"

namespace pysample::analysis {
namespace {

// Cores differ in speed, so a line is late only if the path is there this many times as long, and
// longer still by this many standard deviations of the sampling noise.
constexpr double kClearlyMore = 1.2;
constexpr double kNoiseDeviations = 3;
// Ranks take turns if no more than one in this many works at a time.
constexpr double kRanksPerTurn = 4;

// A line with a resource, as an index.
using Account = std::uint32_t;
Account account_of(LineId line, Resource resource) {
  return line * kResourceCount + static_cast<Account>(resource);
}
LineId line_of(Account account) { return account / kResourceCount; }
Resource resource_of(Account account) { return static_cast<Resource>(account % kResourceCount); }

class Bookkeeper {
 public:
  Bookkeeper(const JobRun& run, const std::vector<CellShares>& shares, std::span<RunRecording> job)
      : run_(run), shares_(shares), job_(job) {
    for (const RunRecording& recording : run.recordings)
      delays_.emplace_back(recording.timeline.states.size());
  }

  // Gives the rows of some of the job's recordings, and the delays that those have met.
  Ledger book(std::span<const RunRecording> recordings) {
    count_work_by_line();
    const Findings stuck = find_stuck(*job_.front().job);
    for (const RunRecording& recording : recordings) {
      const RankSummary& rank = recording.summary();
      const Lane& main = recording.timeline.main();
      const auto seen = std::ranges::count_if(
          main.moments, [](Lane::Moment moment) { return moment.state != 0; });
      if (seen == 0) continue;
      seconds_of_cell_ = rank.time.total() / static_cast<double>(seen);
      // A call that had not ended when the recording did may never end.
      unended_from_ =
          main.end() - (rank.last.empty() ? 0 : std::lround(rank.final_wait.seconds / run_.step));
      is_stuck_ = !stuck.empty() &&
                  (!rank.rank() || std::ranges::count(stuck.front().ranks, rank.rank()) > 0);
      for (LaneId lane = recording.main; lane < recording.end_of_lanes(); ++lane) {
        compare_with_path(lane);
        settle(lane);
      }
      for (auto& [key, row] : std::exchange(rows_, {})) {
        row.rank = recording.rank;
        ledger_.rows.push_back(row);
      }
    }
    add_delays();
    return std::move(ledger_);
  }

 private:
  // What one lane and its path have in one account, in cells.
  struct Tally {
    double own = 0, path = 0;
    double booked = 0;                 // Of `own`, with each cell weighed by the lane's share.
    double visits = 0, handovers = 0;  // A handover goes straight on to another rank at the line.
    bool is_used = false;
  };
  struct Waits {
    double cells = 0, inferred = 0, passed_on = 0, in_collection = 0, for_sibling = 0;
    std::map<std::pair<LineId, Account>, double> meanwhile;  // By the wait, and the path's account.
  };
  struct Work {
    double of_all = 0, most = 0;
  };

  void count_work_by_line() {
    for (const RunRecording& recording : job_) {
      for (const auto& [line, cells] : recording.timeline.main().work)
        work_[line] = {work_[line].of_all + cells, std::max(work_[line].most, cells)};
    }
  }

  void add_delays() {
    for (const RunRecording& recording : job_) {
      const std::vector<float>& cells = delays_[recording.timeline.main().recording];
      for (std::size_t id = 0; id < cells.size(); ++id) {
        const State& state = recording.timeline.states[id];
        if (cells[id] > 0 && state.resource != Resource::Core)
          ledger_.delays[{state.line, recording.rank}] += cells[id] * run_.step;
      }
    }
  }

  Tally& tally(Account account) {
    Tally& found = tallies_[account];
    if (!std::exchange(found.is_used, true)) used_.push_back(account);
    return found;
  }

  // For a lane that awaits no other.
  [[nodiscard]] Account account_at(LaneId id, Cell cell) const {
    const Lane& lane = *run_.lanes[id];
    const Lane::Moment moment = lane.moment(cell);
    const State& state = lane.states[moment.state];
    if (moment.awaited == Lane::kCore || state.resource == Resource::Core)
      return account_of(state.line, Resource::Core);
    // Without a feeder to follow, the input comes from a child program or from a library.
    const bool is_input = run_.is_main(id) && state.kind == State::Kind::Waits &&
                          state.resource != Resource::BlockedLoop &&
                          shares_[lane.recording].main_lacks_input(cell);
    return account_of(state.line, is_input ? Resource::Input : state.resource);
  }

  void add_row(LineId wait, LineId cause, Resource resource, double cells,
               const Waits* waits = nullptr) {
    if (cells <= 0) return;
    LedgerRow& row =
        rows_.try_emplace({wait, account_of(cause, resource)}, LedgerRow{0, wait, cause, resource})
            .first->second;
    row.seconds += cells * seconds_of_cell_;
    if (waits == nullptr) return;
    row.inferred += cells * seconds_of_cell_ * waits->inferred / waits->cells;
    row.is_passed_on = waits->passed_on > waits->cells / 2;
  }

  // Books a cell whose cause needs no comparison, and says whether it was one.
  bool book_directly(LaneId id, Cell cell, double share) {
    const Lane& lane = *run_.lanes[id];
    const State& state = lane.at(cell);
    const RunRecording& recording = run_.recording_of(id);
    const LaneId awaited = lane.moment(cell).awaited;
    const auto book_here = [&](Resource resource) {
      tally(account_of(state.line, resource)).booked += share;
      return true;
    };
    if (cell >= unended_from_ && is_stuck_) return book_here(Resource::Hang);
    if (cell >= unended_from_ && state.resource == Resource::Transfer && !is_lane(awaited))
      return book_here(Resource::UnknownMpi);
    if (!is_lane(awaited)) return false;
    const CellShares& shares = shares_[lane.recording];
    if (state.kind == State::Kind::WaitsForGil || state.wait == Wait::Lock) {
      if (id == recording.main && shares.are_cores_full(cell)) return book_here(Resource::Work);
      add_row(state.line, run_.lanes[awaited]->at(cell).line,
              state.wait == Wait::Lock ? Resource::Lock : Resource::Gil, share);
      return true;
    }
    const bool starts_job = id == 0 && run_.recording_of(awaited).job != recording.job;
    const bool awaits_workers =
        id == recording.main &&
        (state.is_in_call() ? recording.is_master : !shares.main_lacks_input(cell));
    return (starts_job || awaits_workers) && book_here(Resource::Workers);
  }

  void compare_with_path(LaneId id) {
    const Lane& lane = *run_.lanes[id];
    const CellShares& shares = shares_[lane.recording];
    const std::vector<profile::MpiCall>& calls = run_.recording_of(id).timeline.calls;
    std::vector<bool> collecting;
    if (run_.is_main(id)) std::ranges::transform(calls, std::back_inserter(collecting), collects);
    std::map<LaneId, double> votes;
    LaneId path = id, first_hop = id, last_worker = id;
    Account last_work = UINT32_MAX;
    bool is_on_feeder = false;
    auto latest = waits_.meanwhile.end();
    for (Cell cell = lane.end(); cell-- > lane.first;) {
      const Lane::Moment moment = lane.moments[cell - lane.first];
      if (moment.state == 0) continue;
      const State& state = lane.states[moment.state];
      const double share = shares.of(id, cell);
      const bool waits = is_lane(moment.awaited);
      if ((waits && share == 0) || book_directly(id, cell, share)) {
        if (state.kind != State::Kind::WaitsForGil) path = id;
        continue;
      }
      const LaneId before = path;
      const profile::MpiCall* call = state.is_in_call() ? &calls[state.call] : nullptr;
      if (waits) {
        // One wait, as at the job's end, can lead to ranks that have nothing to do with the other
        // waits. So the path keeps to the lane that has been awaited most often.
        if (path != id) path = run_.root_of(path, cell);
        const double count = ++votes[moment.awaited];
        if (path == id || (moment.awaited != first_hop && count > votes[first_hop])) {
          first_hop = moment.awaited;
          path = run_.root_of(first_hop, cell);
        }
      } else {
        Tally& own = tally(account_at(id, cell));
        ++own.own;
        own.booked += share;
        if (path != id) path = run_.root_of(path, cell);
      }
      if (run_.is_main(path)) {
        is_on_feeder = false;
      } else if (run_.is_main(id) && (run_.is_main(before) || run_.lanes[before]->recording !=
                                                                  run_.lanes[path]->recording)) {
        is_on_feeder = shares_[run_.lanes[path]->recording].main_lacks_input(cell);
      }
      Account account = account_at(path, cell);
      if (is_on_feeder && resource_of(account) != Resource::Core &&
          !is_startup(resource_of(account)))
        account = account_of(line_of(account), Resource::Input);
      if (waits) {
        const bool is_for_sibling =
            cell >= lane.finished_at || (lane.is_in_pool && run_.lanes[path]->is_in_pool);
        waits_.cells += share;
        waits_.inferred += moment.is_inferred ? share : 0;
        waits_.passed_on += moment.is_passed_on ? share : 0;
        waits_.in_collection += call != nullptr && collecting[state.call] ? share : 0;
        waits_.for_sibling += is_for_sibling ? share : 0;
        if (latest == waits_.meanwhile.end() || latest->first != std::pair(state.line, account))
          latest = waits_.meanwhile.try_emplace({state.line, account}).first;
        latest->second += share;
      }
      Tally& on_path = tally(account);
      ++on_path.path;
      if (path != id) ++delays_[run_.lanes[path]->recording][run_.lanes[path]->moment(cell).state];
      if (run_.lanes[path]->at(cell).is_in_call() || resource_of(account) == Resource::Core)
        continue;
      on_path.visits += account != last_work || path != last_worker ? 1 : 0;
      on_path.handovers += account == last_work && path != last_worker ? 1 : 0;
      std::tie(last_work, last_worker) = std::pair(account, path);
    }
  }

  // If every rank hands in a result at each step, the step's busy rank is simply late.
  static bool collects(const profile::MpiCall& call) {
    const profile::MpiNeed need = profile::need_of(call.function);
    return need == profile::MpiNeed::RootNeedsAll || need == profile::MpiNeed::DataOfAll ||
           call.function == "torch.distributed";
  }

  [[nodiscard]] bool is_done_in_turns(Account account) const {
    const Tally& line = tallies_[account];
    const Work& work = work_[line_of(account)];
    const double at_a_time =
        std::max(kClearlyMore, static_cast<double>(job_.size()) / kRanksPerTurn);
    return waits_.in_collection < waits_.cells / 2 && line.own > work.most / 2 &&
           work.of_all < at_a_time * line.path && line.handovers > line.visits / 3;
  }

  // Whether a worker waits for its like, and not for another stage of a pipeline.
  [[nodiscard]] bool awaits_peers(LaneId id) const {
    if (run_.is_main(id) || waits_.for_sibling > waits_.cells / 2) return true;
    if (run_.lanes[id]->is_in_pool) return false;
    double shared = 0, own = 0;
    for (const Account account : used_) {
      shared += std::min(tallies_[account].own, tallies_[account].path);
      own += tallies_[account].own;
    }
    return shared > own / 2;
  }

  // What a wait is booked to, if it is due to more time in this account.
  [[nodiscard]] Resource resource_of_wait(LaneId id, Account account, bool is_for_peer) const {
    const Resource resource = resource_of(account);
    if (resource == Resource::Core || is_startup(resource)) return resource;
    if (!is_for_peer) return Resource::Input;
    if (is_loss(resource) && resource != Resource::UnknownSleep) return resource;
    const Tally& line = tallies_[account];
    if (line.path < kClearlyMore * line.own + kNoiseDeviations * std::sqrt(line.own))
      return Resource::Pace;
    return run_.is_main(id) && is_done_in_turns(account) ? Resource::Turns : Resource::LateWork;
  }

  // How much of the path's extra time in the lines of start-up has made it late. Start-up is the
  // same work for all, so more time in one of its lines only counts if no other makes up for it.
  [[nodiscard]] double late_share_of_startup() const {
    double more = 0, net = 0;
    for (const Account account : used_) {
      if (!is_startup(resource_of(account))) continue;
      const double extra = tallies_[account].path - tallies_[account].own;
      more += std::max(extra, 0.0);
      net += extra;
    }
    return net > 0 ? net / more : 0;
  }

  void settle(LaneId id) {
    std::map<Account, double> owed;
    double excess = 0;
    const double startup_share = late_share_of_startup();
    for (const Account account : used_) {
      const Tally& line = tallies_[account];
      add_row(kNoLine, line_of(account), resource_of(account), line.booked);
      const double share = is_startup(resource_of(account)) ? startup_share : 1;
      if (const double extra = share * (line.path - line.own); extra > 0)
        excess += owed[account] = extra;
    }
    for (auto& [account, cells] : owed) cells *= waits_.cells / excess;
    const bool is_for_peer = awaits_peers(id);
    const auto pay = [&](LineId wait, double& unpaid, Account account, double& due) {
      const double cells = std::min(unpaid, due);
      add_row(wait, line_of(account), resource_of_wait(id, account, is_for_peer), cells, &waits_);
      unpaid -= cells;
      due -= cells;
    };
    // A wait is first paired with what the path did meanwhile, and the rest with any other cause.
    for (auto& [key, cells] : waits_.meanwhile) {
      if (const auto due = owed.find(key.second); due != owed.end())
        pay(key.first, cells, due->first, due->second);
    }
    auto due = owed.begin();
    for (auto& [key, cells] : waits_.meanwhile) {
      while (cells > 0 && due != owed.end()) {
        pay(key.first, cells, due->first, due->second);
        if (due->second <= 0) ++due;
      }
    }
    for (const Account account : std::exchange(used_, {})) tallies_[account] = {};
    waits_ = {};
  }

  const JobRun& run_;
  const std::vector<CellShares>& shares_;  // By recording.
  std::span<RunRecording> job_;
  Ledger ledger_;
  std::vector<Work> work_ = std::vector<Work>(run_.lines->size());
  std::vector<std::vector<float>> delays_;  // By recording and state: the cells on others' paths.

  // These four describe the present recording.
  double seconds_of_cell_ = 0;
  Cell unended_from_ = 0;
  bool is_stuck_ = false;
  std::map<std::pair<LineId, Account>, LedgerRow> rows_;

  // These three describe the present lane.
  std::vector<Tally> tallies_ = std::vector<Tally>(run_.lines->size() * kResourceCount);
  std::vector<Account> used_;
  Waits waits_;
};

void book_job(const JobRun& run, const std::vector<CellShares>& shares,
              std::span<RunRecording> job) {
  std::vector<Ledger> parts(part_count(run, job));
  in_parts(parts.size(), [&](std::size_t part) {
    const std::size_t first = job.size() * part / parts.size(),
                      end = job.size() * (part + 1) / parts.size();
    parts[part] = Bookkeeper(run, shares, job).book(job.subspan(first, end - first));
  });
  Ledger& ledger = job.front().job->ledger;
  ledger.lines = run.lines;
  for (const RunRecording& recording : job) ledger.ranks.push_back(recording.summary().rank());
  for (const Ledger& part : parts) {
    ledger.rows.insert(ledger.rows.end(), part.rows.begin(), part.rows.end());
    for (const auto& [place, seconds] : part.delays) ledger.delays[place] += seconds;
  }
}

void mark_critical_path(JobRun& run, bool keeps_stretches) {
  for (RunRecording& recording : run.recordings)
    recording.critical_cells.resize(recording.timeline.states.size());
  const std::span<RunRecording> job = run.jobs().front();
  LaneId path = std::ranges::max_element(job, {}, [](const RunRecording& one) {
                  return one.timeline.main().end();
                })->main;
  for (Cell cell = run.lanes[path]->end(); cell-- > run.first;) {
    path = run.root_of(path, cell);
    // A lane that is at the end of a chain and still awaits another waits for the GIL's holder.
    const LaneId awaited = run.lanes[path]->moment(cell).awaited;
    const Lane& lane = *run.lanes[is_lane(awaited) ? awaited : path];
    ++run.recordings[lane.recording].critical_cells[lane.moment(cell).state];
    if (!keeps_stretches) continue;
    std::vector<PathStretch>& stretches = run.recordings[lane.recording].summary().critical_path;
    const PathStretch stretch{static_cast<double>(cell + 1) * run.step,
                              static_cast<double>(cell + 2) * run.step, lane.at(cell).node,
                              lane.thread.value_or(lane.at(cell).main_thread)};
    if (!stretches.empty() && stretches.back().node == stretch.node &&
        stretches.back().thread == stretch.thread && stretches.back().from == stretch.to) {
      stretches.back().from = stretch.from;
    } else {
      stretches.push_back(stretch);
    }
  }
  for (const RunRecording& recording : run.recordings) {
    for (std::size_t id = 0; id < recording.critical_cells.size(); ++id) {
      const profile::StackId node = recording.timeline.states[id].node;
      if (node != profile::kEmptyStack && recording.critical_cells[id] > 0)
        recording.timeline.tree->add(node,
                                     Weight{.critical = recording.critical_cells[id] * run.step});
    }
  }
}

}  // namespace

void keep_books(JobRun& run, bool keeps_path) {
  const auto without_transfer = [](const State& state) {
    return state.is_in_call() && state.resource != Resource::Io ? 0.0 : 1.0;
  };
  std::future<double> replaying;
  if (run.recordings.size() > 1)
    replaying = std::async([&] { return replay(run, {without_transfer}); });
  std::vector<CellShares> shares;
  shares.reserve(run.recordings.size());
  for (const RunRecording& recording : run.recordings) shares.emplace_back(run, recording);
  for (const std::span<RunRecording> job : run.jobs()) book_job(run, shares, job);
  mark_critical_path(run, keeps_path);
  const double gain = replaying.valid() ? replaying.get() : 0;
  for (const std::span<RunRecording> job : run.jobs())
    job.front().job->gain_without_transfer = gain;
}

}  // namespace pysample::analysis
