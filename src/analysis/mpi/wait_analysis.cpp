#include "wait_analysis.hpp"

#include "blame.hpp"
#include "turn_finder.hpp"

namespace pysample::analysis {
namespace {

// A wait of fewer cells is blamed on the late rank's line at those moments.
constexpr std::uint32_t kLeastComparedCells = 3;
// An inferred wait proves something only while this share of the other ranks is in MPI. A master
// that waits for its many workers is no sign that they are late.
constexpr double kLeastWaitingShare = 0.4;
// A rank joins the ranks that it needs in a team if it waits for this share of its time. Only the
// calls, or the awaited ranks, with this share of the longest one's wait count.
constexpr double kLeastTeamWait = 0.03;
constexpr double kLeastShareOfLongest = 0.1;

class Teams {
 public:
  explicit Teams(std::size_t size) : leaders_(size) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }
  std::uint32_t leader_of(std::uint32_t member) {
    while (leaders_[member] != member) member = leaders_[member] = leaders_[leaders_[member]];
    return member;
  }
  void join(std::uint32_t one, std::uint32_t other) { leaders_[leader_of(one)] = leader_of(other); }

 private:
  std::vector<std::uint32_t> leaders_;
};

class WaitAnalysis {
 public:
  WaitAnalysis(const std::vector<RankTimeline>& timelines, Job& job, profile::RankList ranks)
      : timelines_(timelines),
        job_(job),
        graph_(timelines, std::move(ranks), job.world_size()),
        followed_(timelines.size()) {
    for (Index rank = 0; rank < timelines.size(); ++rank)
      followed_[rank].states.resize(timelines[rank].states.size());
  }

  void run() {
    std::size_t cells = 0;
    for (const RankTimeline& timeline : timelines_) cells = std::max(cells, timeline.cells.size());
    for (auto cell = static_cast<std::uint32_t>(cells); cell-- > 0;) {
      graph_.move_to(cell);
      sort_ranks(cell);
      for (Index rank = 0; rank < timelines_.size(); ++rank) follow(rank, cell);
      turns_.add_cell(cell, workers_);
    }
    turns_.finish();
    for (Index rank = 0; rank < timelines_.size(); ++rank) {
      end_delay(followed_[rank]);
      split_calls(rank);
    }
    assign_blame(std::move(delays_), timelines_, job_.ranks, chains_);
    job_.wait_chains = chains_.chains();
    form_teams();
  }

 private:
  using Index = WaitGraph::Index;
  struct Cells {
    double all = 0, waiting = 0;
    double stalled = 0;         // The call could have gone on, but the rank had no CPU.
    double behind_stalled = 0;  // It waited for such a rank.
  };
  struct Followed {
    std::vector<Cells> states;
    Delay delay;  // The one that the present cell belongs to, if it has cells.
    std::array<Delay, kLeastComparedCells> single_cells{};
    // For collectives on a communicator whose members are not known: the cells by awaited rank.
    std::map<Index, double> awaited;
  };

  [[nodiscard]] const WaitGraph::Needs& needs_in(Index rank,
                                                 const RankTimeline::State& state) const {
    return graph_.needs(rank, state.call);
  }
  // mpi4py's operands have shown that the communicator is not COMM_WORLD.
  static bool is_on_unknown_subset(const WaitGraph::Needs& needs) {
    return !needs.is_known && needs.call->is_collective && needs.call->method.starts_with("Comm.");
  }

  [[nodiscard]] bool is_stalled(Index rank, std::uint32_t cell) const {
    return timelines_[rank].at(cell).lacks_cpu && graph_.node(rank).waits_for == WaitGraph::kNobody;
  }

  void sort_ranks(std::uint32_t cell) {
    workers_.clear();
    has_stalled_rank_ = false;
    for (Index rank = 0; rank < timelines_.size(); ++rank) {
      const auto kind = timelines_[rank].at(cell).kind;
      if (kind != RankTimeline::State::Kind::InMpi) {
        if (kind != RankTimeline::State::Kind::Unseen) workers_.push_back(rank);
      } else if (!has_stalled_rank_) {
        has_stalled_rank_ = is_stalled(rank, cell);
      }
    }
  }

  // For a rank that waits for no rank outside its call.
  void count_stall(Index rank, std::uint32_t cell, Cells& cells) const {
    const RankTimeline::State& state = timelines_[rank].at(cell);
    if (state.kind != RankTimeline::State::Kind::InMpi) return;
    const WaitGraph::Needs& needs = needs_in(rank, state);
    if (state.lacks_cpu) {
      if (!needs.lacks_recordings) ++cells.stalled;
    } else if (needs.can_wait && !state.moves_data &&
               (needs.peers.empty() || std::ranges::any_of(needs.peers, [&](Index peer) {
                  return is_stalled(peer, cell);
                }))) {
      ++cells.behind_stalled;
    }
  }

  void follow(Index rank, std::uint32_t cell) {
    Followed& followed = followed_[rank];
    const WaitGraph::Node& node = graph_.node(rank);
    if (node.ends_call) end_delay(followed);
    const RankTimeline::StateId state = timelines_[rank].state_id(cell);
    ++followed.states[state].all;
    if (node.waits_for == WaitGraph::kNobody) {
      if (has_stalled_rank_) count_stall(rank, cell, followed.states[state]);
      return;
    }
    ++followed.states[state].waiting;
    if (node.root != WaitGraph::kNobody &&
        timelines_[node.root].at(cell).kind == RankTimeline::State::Kind::StartsOrEnds) {
      job_.ranks[rank].waits_for_startup += profile::in_seconds(timelines_[rank].step);
    }
    const WaitGraph::Needs& needs = needs_in(rank, timelines_[rank].states[state]);
    if (is_on_unknown_subset(needs)) ++followed.awaited[node.waits_for];

    Delay& delay = followed.delay;
    if (delay.cells == 0) {
      const bool do_many_wait = static_cast<double>(graph_.ranks_in_mpi()) >=
                                kLeastWaitingShare * static_cast<double>(timelines_.size() - 1);
      delay = {.waiter = rank,
               .late = node.root,
               .last = cell,
               .is_inferred = node.is_inferred,
               .can_be_proven = !needs.call->from_any_source && !needs.call->needs_only_one &&
                                (needs.is_known || do_many_wait),
               .awaited = node.waits_for};
    }
    if (delay.cells < kLeastComparedCells) {
      followed.single_cells[delay.cells] = {.waiter = rank,
                                            .late = node.root,
                                            .last = cell,
                                            .is_inferred = delay.is_inferred,
                                            .awaited = node.waits_for};
    }
    delay.first = cell;
    ++delay.cells;
  }

  void end_delay(Followed& followed) {
    Delay& delay = followed.delay;
    if (delay.cells >= kLeastComparedCells) {
      delays_.push_back(delay);
    } else {
      for (const Delay& cell : std::span(followed.single_cells).first(delay.cells)) {
        if (cell.late != WaitGraph::kNobody) blame_one_cell(cell, timelines_, job_.ranks, chains_);
      }
    }
    delay.cells = 0;
  }

  void split_calls(Index rank) {
    const RankTimeline& timeline = timelines_[rank];
    RankSummary& summary = job_.ranks[rank];
    std::map<SiteId, Cells> by_site;
    for (std::size_t id = 0; id < timeline.states.size(); ++id) {
      const RankTimeline::State& state = timeline.states[id];
      if (state.kind != RankTimeline::State::Kind::InMpi) continue;
      const Cells cells = followed_[rank].states[id];
      by_site[state.site].all += cells.all;
      by_site[state.site].waiting += cells.waiting + cells.behind_stalled;
      by_site[state.site].stalled += cells.stalled;
      if (state.lacks_cpu)
        summary.cpu_wait_in_mpi += (cells.all - cells.stalled) * profile::in_seconds(timeline.step);
      const WaitGraph::Needs& needs = needs_in(rank, state);
      MpiSiteCost& cost = summary.mpi[state.site];
      cost.is_split_known = cost.is_split_known && !needs.lacks_recordings;
      if (needs.can_wait && !needs.is_known)
        cost.inferred += cells.all * profile::in_seconds(timeline.step);
    }
    for (const auto& [site, cells] : by_site) {
      if (cells.all > 0) rebook(summary, site, cells);
    }
  }

  // A sample shows only that a rank is in a call. The graph shows which part of that time it lacked
  // a CPU that it needed, and which part of MPI-IO was a wait for other ranks.
  static void rebook(RankSummary& summary, SiteId site, const Cells& cells) {
    Split& time = summary.costs[site].time;
    const Activity booked = time[Activity::Io] > time[Activity::Mpi] ? Activity::Io : Activity::Mpi;
    const double seconds_of_cell = time[booked] / cells.all;
    summary.mpi[site].wait = cells.waiting * seconds_of_cell;
    for (const auto& [activity, count] :
         {std::pair(Activity::CpuWait, cells.stalled), {Activity::Mpi, cells.waiting}}) {
      for (Split* split : {&time, &summary.time, &summary.processes.front().time}) {
        const double moved = std::min(count * seconds_of_cell, (*split)[booked]);
        (*split)[booked] -= moved;
        (*split)[activity] += moved;
      }
    }
  }

  void join_needed_ranks(Index rank, Teams& teams, std::vector<bool>& is_set_joined) const {
    const Followed& followed = followed_[rank];
    const double longest = std::ranges::max(followed.states, {}, &Cells::waiting).waiting;
    for (std::size_t id = 0; id < followed.states.size(); ++id) {
      if (followed.states[id].waiting < kLeastShareOfLongest * longest) continue;
      const WaitGraph::Needs& needs = needs_in(rank, timelines_[rank].states[id]);
      for (const Index peer : needs.peers) teams.join(rank, peer);
      if (!needs.peers.empty() || is_on_unknown_subset(needs) || is_set_joined[needs.set]) continue;
      is_set_joined[needs.set] = true;
      for (const Index member : graph_.sets()[needs.set]) teams.join(rank, member);
    }
    double most = 0;
    for (const auto& [other, cells] : followed.awaited) most = std::max(most, cells);
    for (const auto& [other, cells] : followed.awaited) {
      if (cells >= kLeastShareOfLongest * std::max(most, longest) || cells == most)
        teams.join(rank, other);
    }
  }

  void form_teams() {
    Teams teams(timelines_.size());
    std::vector<bool> is_set_joined(graph_.sets().size());
    for (Index rank = 0; rank < timelines_.size(); ++rank) {
      const RankSummary& summary = job_.ranks[rank];
      if (summary.mpi_wait() + summary.total(&SiteCost::nccl) >
          kLeastTeamWait * summary.time.after_startup())
        join_needed_ranks(rank, teams, is_set_joined);
    }
    for (Index rank = 0; rank < timelines_.size(); ++rank)
      job_.ranks[rank].team = teams.leader_of(rank);
  }

  const std::vector<RankTimeline>& timelines_;
  Job& job_;
  WaitGraph graph_;
  std::vector<Followed> followed_;
  std::vector<Delay> delays_;
  ChainTally chains_{job_.ranks};
  TurnFinder turns_{timelines_, job_};
  // These two describe the present cell.
  std::vector<Index> workers_;
  bool has_stalled_rank_ = false;
};

}  // namespace

void analyse_waits(std::vector<RankTimeline> timelines, Job& job) {
  const profile::Micros step = std::ranges::max_element(timelines, {}, &RankTimeline::step)->step;
  for (RankTimeline& timeline : timelines) {
    while (timeline.step < step) timeline.double_step();
  }
  profile::RankList ranks;
  for (const RankSummary& rank : job.ranks) ranks.push_back(rank.rank().value_or(0));
  WaitAnalysis(timelines, job, std::move(ranks)).run();
}

}  // namespace pysample::analysis
