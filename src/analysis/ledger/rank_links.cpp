// Whom each rank awaits in its MPI calls.
#include <set>

#include "in_parts.hpp"
#include "mpi/call_rules.hpp"
#include "mpi/wait_graph.hpp"

namespace pysample::analysis {
namespace {

class RankLinker {
 public:
  RankLinker(const JobRun& run, std::span<RunRecording> job)
      : run_(run), job_(job), graph_(timelines(), numbers(), job.front().job->world_size()) {}

  void link_cells(Cell first, Cell end) {
    graph_.move_to(end);
    for (Cell cell = end; cell-- > first;) {
      graph_.move_to(cell);
      has_stalled_rank_ = false;
      for (Index rank = 0; rank < job_.size() && !has_stalled_rank_; ++rank)
        has_stalled_rank_ = is_stalled(rank, cell);
      for (Index rank = 0; rank < job_.size(); ++rank) link(rank, cell);
    }
  }

  // Call this when all cells are linked.
  void split_calls_of(std::size_t part, std::size_t parts) {
    for (auto rank = static_cast<Index>(part); rank < job_.size(); rank += parts) split_calls(rank);
  }

 private:
  using Index = WaitGraph::Index;

  [[nodiscard]] std::vector<const RankTimeline*> timelines() const {
    std::vector<const RankTimeline*> all;
    for (const RunRecording& recording : job_) all.push_back(&recording.timeline);
    return all;
  }
  [[nodiscard]] profile::RankList numbers() const {
    profile::RankList all;
    for (const RunRecording& recording : job_)
      all.push_back(recording.summary().rank().value_or(0));
    return all;
  }
  [[nodiscard]] Lane& lane_of(Index rank) const { return job_[rank].timeline.lanes.front(); }

  // Whether the rank's call could go on if it had a core.
  [[nodiscard]] bool is_stalled(Index rank, Cell cell) const {
    const State& state = lane_of(rank).at(cell);
    return state.is_in_call() && state.lacks_core &&
           graph_.node(rank).waits_for == WaitGraph::kNobody;
  }

  void link(Index rank, Cell cell) {
    Lane& lane = lane_of(rank);
    const State& state = lane.at(cell);
    if (!state.is_in_call()) return;
    const WaitGraph::Node& node = graph_.node(rank);
    if (node.waits_for != WaitGraph::kNobody) {
      // The ranks of a cycle that ends later are in different steps, and one outside it is late.
      const bool is_cycle = node.root == WaitGraph::kNobody;
      const Index root = is_cycle ? graph_.busiest_outside_calls() : node.root;
      if (root != WaitGraph::kNobody)
        run_.link(lane, cell, job_[root].main, node.is_inferred || is_cycle);
      lane.moments[cell - lane.first].is_passed_on = node.waits_for != root;
      return;
    }
    const WaitGraph::Needs& needs = graph_.needs(rank, state.call);
    if (!has_stalled_rank_ || needs.lacks_recordings) return;
    const bool needs_stalled_rank =
        needs.can_wait && !state.moves_data &&
        (needs.peers.empty() ||
         std::ranges::any_of(needs.peers, [&](Index peer) { return is_stalled(peer, cell); }));
    if (state.lacks_core || needs_stalled_rank) run_.link(lane, cell, Lane::kCore);
  }

  void split_calls(Index rank) {
    struct Cells {
      double all = 0, waiting = 0, inferred = 0;
    };
    Lane& lane = lane_of(rank);
    std::vector<State>& states = job_[rank].timeline.states;
    RankSummary& summary = job_[rank].summary();
    std::vector<Cells> by_site(summary.sites.size());
    for (Cell cell = lane.first; cell < lane.end(); ++cell) {
      const State& state = lane.at(cell);
      if (!state.is_in_call()) continue;
      const WaitGraph::Needs& needs = graph_.needs(rank, state.call);
      Cells& cells = by_site[state.site];
      ++cells.all;
      cells.waiting += lane.moment(cell).awaited != Lane::kNobody ? 1 : 0;
      cells.inferred += needs.can_wait && !needs.is_known ? 1 : 0;
    }
    for (State& state : states) {
      if (!state.is_in_call()) continue;
      const WaitGraph::Needs& needs = graph_.needs(rank, state.call);
      MpiSiteCost& cost = summary.mpi[state.site];
      cost.is_split_known = cost.is_split_known && !needs.lacks_recordings;
      if (state.resource == Resource::Transfer && needs.lacks_recordings)
        state.resource = Resource::UnknownMpi;
      // A pool that polls has nothing to move.
      if (needs.call->function == "mpi4py.futures") state.resource = Resource::Workers;
      if (needs.call->function == "MPI_Finalize") state.resource = Resource::Setup;
      const Cells& cells = by_site[state.site];
      if (cells.all == 0) continue;
      const double seconds = summary.costs[state.site].time.after_startup();
      cost.wait = seconds * cells.waiting / cells.all;
      cost.inferred = seconds * cells.inferred / cells.all;
    }
  }

  const JobRun& run_;
  std::span<RunRecording> job_;
  WaitGraph graph_;
  bool has_stalled_rank_ = false;  // At the present cell.
};

void measure_calls(std::span<RunRecording> job) {
  double all = 0, lasting = 0;
  for (RunRecording& recording : job) {
    const Lane& lane = recording.timeline.main();
    for (Cell cell = lane.first; cell < lane.end(); ++cell) {
      const State& state = lane.at(cell);
      if (!state.is_in_call() || state.resource == Resource::Setup) continue;
      ++recording.timeline.cells_in_calls;
      lasting += lane.at(cell + 1).is_at_place_of(state) && !lane.begins_call(cell + 1) ? 1 : 0;
    }
    all += recording.timeline.cells_in_calls;
  }
  for (RunRecording& recording : job) recording.timeline.resolves_steps = lasting >= all / 2;
}

// Whether most of the rank's time in calls goes to receives that several ranks can answer.
bool takes_messages_from_many(const RunRecording& recording, std::size_t ranks) {
  const Lane& lane = recording.timeline.main();
  std::vector<double> cells(recording.timeline.calls.size());
  for (const Lane::Moment moment : lane.moments) {
    if (const State& state = lane.states[moment.state]; state.is_in_call()) ++cells[state.call];
  }
  std::set<std::uint32_t> sources;
  bool is_open_to_all = false;
  double receiving = 0, from_unknown = 0, all = 0;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const profile::MpiCall& call = recording.timeline.calls[index];
    all += cells[index];
    if (call.is_collective || (!call.function.starts_with("MPI_") && !polls(call))) continue;
    receiving += cells[index];
    sources.insert(call.sources.begin(), call.sources.end());
    is_open_to_all = is_open_to_all || call.from_any_source || call.function == "mpi4py.futures";
    if (call.has_unknown_peers && (ranks > 2 || call.function.ends_with("probe")))
      from_unknown += cells[index];
  }
  // A sample at the very start of any call can lack its peer, which the other samples then tell.
  return receiving > all / 2 &&
         (is_open_to_all || sources.size() > 1 || from_unknown > receiving / 2);
}

// Whether the rank runs lines that others run too. `of_all` has the cells of all ranks by line.
bool shares_work(const Lane& lane, const std::vector<double>& of_all) {
  // Before its first call, a master sets the program up as all ranks do.
  bool has_called = false;
  std::map<LineId, double> own;
  double shared = 0;
  for (const Lane::Moment moment : lane.moments) {
    const State& state = lane.states[moment.state];
    has_called = has_called || state.is_in_call();
    if (!has_called || !state.is_work() ||
        ++own[state.line] > of_all[state.line] - lane.work.at(state.line))
      continue;
    if (++shared > kNegligibleShare * static_cast<double>(lane.moments.size())) return true;
  }
  return false;
}

// A master takes messages from many, and runs none of the lines that they run.
void find_master(const JobRun& run, std::span<RunRecording> job) {
  std::vector<double> of_all(run.lines->size());
  for (const RunRecording& recording : job) {
    for (const auto& [line, cells] : recording.timeline.main().work) of_all[line] += cells;
  }
  for (RunRecording& recording : job) {
    if (shares_work(recording.timeline.main(), of_all) ||
        !takes_messages_from_many(recording, job.size()))
      continue;
    for (RunRecording& other : job) other.timeline.lanes.front().is_in_pool = &other != &recording;
    recording.is_master = true;
    return;
  }
}

}  // namespace

void link_ranks(JobRun& run, std::span<RunRecording> job) {
  if (std::ranges::all_of(job, [](const RunRecording& one) { return one.timeline.calls.empty(); }))
    return;
  measure_calls(job);
  RankLinker linker(run, job);
  const std::size_t parts = part_count(run, job);
  // A stretch of time reads a little into the next one, so neighbours are not linked at once.
  const std::size_t rounds = parts > 1 ? 2 : 1;
  const auto start_of = [&](std::size_t stretch) {
    return run.first +
           (run.end - run.first) * static_cast<Cell>(stretch) / static_cast<Cell>(rounds * parts);
  };
  for (std::size_t round = 0; round < rounds; ++round) {
    in_parts(parts, [&](std::size_t part) {
      const std::size_t stretch = rounds * part + round;
      RankLinker(linker).link_cells(start_of(stretch), start_of(stretch + 1));
    });
  }
  in_parts(parts, [&](std::size_t part) { linker.split_calls_of(part, parts); });
  if (job.size() > 1) find_master(run, job);
}

}  // namespace pysample::analysis
