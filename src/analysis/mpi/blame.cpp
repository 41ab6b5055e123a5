#include "blame.hpp"

namespace pysample::analysis {
namespace {

// A rank had clearly more to do if it worked this many times as long as the waiter, and for this
// many cells more: each end of its work is known only to one cell.
constexpr double kClearlyMore = 1.2;
constexpr double kUncertainCells = 2;
// The comparison goes back at most this many times the length of the wait, and these cells more.
// Over a longer time, small differences in the usual work would outweigh the cause.
constexpr std::uint32_t kLookBackFactor = 8;
constexpr std::uint32_t kLookBackCells = 16;

ChainTally::Place place_at_end(const Delay& delay, WaitGraph::Index rank,
                               const std::vector<RankTimeline>& timelines) {
  return {rank, timelines[rank].at(delay.last).site};
}

// The call in which the awaited rank is itself waiting, if it is.
std::optional<ChainTally::Place> call_in_between(const Delay& delay,
                                                 const std::vector<RankTimeline>& timelines) {
  if (delay.awaited == delay.late || delay.awaited == WaitGraph::kNobody) return std::nullopt;
  return place_at_end(delay, delay.awaited, timelines);
}

class BlameAssigner {
 public:
  BlameAssigner(const std::vector<RankTimeline>& timelines, std::vector<RankSummary>& ranks,
                ChainTally& chains)
      : timelines_(timelines),
        ranks_(ranks),
        chains_(chains),
        explained_(ranks.size()),
        last_waits_(ranks.size()) {
    std::map<Site, std::uint32_t> ids;
    for (const RankSummary& rank : ranks) {
      std::vector<std::uint32_t>& lines = lines_.emplace_back();
      for (const Site& site : rank.sites)
        lines.push_back(ids.try_emplace({"", site.file, site.line}, ids.size()).first->second);
    }
    tallies_.resize(2 * ids.size());
  }

  // Delays must come in the order of their ends.
  void add(const Delay& delay) {
    std::uint32_t& after_last_wait =
        last_waits_[delay.waiter][timelines_[delay.waiter].at(delay.last).site];
    const std::uint32_t look_back = kLookBackFactor * delay.cells + kLookBackCells;
    std::uint32_t from = std::max(std::min(after_last_wait, delay.first),
                                  delay.first - std::min(delay.first, look_back));
    after_last_wait = delay.last + 1;
    if (delay.late == WaitGraph::kNobody) return;
    from = after_reverse_wait(delay, from);

    shares_.clear();
    const Totals waiter = tally(delay.waiter, from, delay.last, &Tally::waiter_cells);
    const Totals late = tally(delay.late, from, delay.last, &Tally::late_cells);
    add_shares_of_lines(delay, late.work > kClearlyMore * waiter.work + kUncertainCells);
    add_shares_of_waits(delay, from, waiter.in_mpi - delay.cells);
    if (shares_.empty()) return;

    double sum = 0;
    for (const Share& share : shares_) sum += share.cells;
    const double scale = delay.cells / std::max<double>(sum, delay.cells);
    for (const Share& share : shares_) charge(delay, share, share.cells * scale);
    explained_[delay.waiter].push_back(
        {delay.first, delay.last, std::ranges::max(shares_, {}, &Share::cells).cause});
  }

 private:
  using Kind = RankTimeline::State::Kind;
  struct Cause {
    WaitGraph::Index rank;
    SiteId site;
    bool is_proven, is_inferred;
  };
  struct Share {
    Cause cause;
    double cells;
    std::optional<ChainTally::Place> via;  // The late rank's own wait, if the share comes from one.
  };
  struct Explained {
    std::uint32_t first, last;
    Cause cause;
  };
  // Of one line, either at work or waiting for a CPU.
  struct Tally {
    std::uint32_t waiter_cells = 0, late_cells = 0;
    SiteId site = 0;  // The late rank's latest at this line.
  };
  struct Totals {
    double work = 0, in_mpi = 0;
  };

  // When the late rank last waited for the waiter, the two came level, so nothing before counts.
  [[nodiscard]] std::uint32_t after_reverse_wait(const Delay& delay, std::uint32_t from) const {
    const std::vector<Explained>& waits = explained_[delay.late];
    for (auto wait = waits.rbegin(); wait != waits.rend() && wait->last >= from; ++wait) {
      if (wait->cause.rank == delay.waiter) return std::min(wait->last + 1, delay.first);
    }
    return from;
  }

  Totals tally(WaitGraph::Index rank, std::uint32_t from, std::uint32_t last,
               std::uint32_t Tally::*count) {
    Totals totals;
    for (std::uint32_t cell = from; cell <= last; ++cell) {
      const RankTimeline::State& state = timelines_[rank].at(cell);
      totals.in_mpi += state.kind == Kind::InMpi ? 1 : 0;
      totals.work += state.kind == Kind::Works ? 1 : 0;
      if (state.kind != Kind::Works && state.kind != Kind::WaitsForCpu) continue;
      const std::uint32_t index =
          2 * lines_[rank][state.site] + (state.kind == Kind::Works ? 0 : 1);
      Tally& line = tallies_[index];
      if (line.waiter_cells == 0 && line.late_cells == 0) used_tallies_.push_back(index);
      ++(line.*count);
      line.site = state.site;
    }
    return totals;
  }

  void add_shares_of_lines(const Delay& delay, bool has_more_to_do) {
    for (const std::uint32_t index : used_tallies_) {
      const Tally line = std::exchange(tallies_[index], {});
      if (line.late_cells <= line.waiter_cells) continue;
      const bool is_proven = delay.can_be_proven && has_more_to_do && index % 2 == 0;
      shares_.push_back({{delay.late, line.site, is_proven, delay.is_inferred},
                         static_cast<double>(line.late_cells - line.waiter_cells)});
    }
    used_tallies_.clear();
  }

  // `common_cells` is how long the waiter was in other calls, which offsets the late rank's waits.
  void add_shares_of_waits(const Delay& delay, std::uint32_t from, double common_cells) {
    const std::vector<Explained>& waits = explained_[delay.late];
    for (auto wait = waits.rbegin(); wait != waits.rend() && wait->last >= from; ++wait) {
      const double cells = wait->last + 1 - std::max(wait->first, from);
      const double offset = std::min(cells, common_cells);
      common_cells -= offset;
      Cause cause = wait->cause;
      cause.is_proven = cause.is_proven && delay.can_be_proven;
      cause.is_inferred = cause.is_inferred || delay.is_inferred;
      if (cells > offset && cause.rank != delay.waiter)
        shares_.push_back(
            {cause, cells - offset, {{delay.late, timelines_[delay.late].at(wait->last).site}}});
    }
  }

  void charge(const Delay& delay, const Share& share, double cells) {
    const Cause& cause = share.cause;
    const double seconds = cells * profile::in_seconds(timelines_[cause.rank].step);
    SiteCost& cost = ranks_[cause.rank].costs[cause.site];
    cost.blame += seconds;
    if (cause.is_proven) cost.proven_blame += seconds;
    if (cause.is_inferred) cost.inferred_blame += seconds;
    chains_.add(place_at_end(delay, delay.waiter, timelines_),
                share.via ? share.via : call_in_between(delay, timelines_),
                {cause.rank, cause.site}, seconds, cause.is_inferred);
  }

  const std::vector<RankTimeline>& timelines_;
  std::vector<RankSummary>& ranks_;
  ChainTally& chains_;
  // By rank: the job-wide id of each site's line, the waits with their main causes, and for each
  // site the cell after the last wait there.
  std::vector<std::vector<std::uint32_t>> lines_;
  std::vector<std::vector<Explained>> explained_;
  std::vector<std::map<SiteId, std::uint32_t>> last_waits_;
  std::vector<Tally> tallies_;
  std::vector<std::uint32_t> used_tallies_;
  std::vector<Share> shares_;
};

}  // namespace

void assign_blame(std::vector<Delay> delays, const std::vector<RankTimeline>& timelines,
                  std::vector<RankSummary>& ranks, ChainTally& chains) {
  std::ranges::sort(delays, {},
                    [](const Delay& delay) { return std::pair(delay.last, delay.waiter); });
  BlameAssigner assigner(timelines, ranks, chains);
  for (const Delay& delay : delays) assigner.add(delay);
}

void blame_one_cell(const Delay& delay, const std::vector<RankTimeline>& timelines,
                    std::vector<RankSummary>& ranks, ChainTally& chains) {
  using Kind = RankTimeline::State::Kind;
  const RankTimeline::State& state = timelines[delay.late].at(delay.last);
  if (state.kind != Kind::Works && state.kind != Kind::WaitsForCpu) return;
  const double seconds = profile::in_seconds(timelines[delay.late].step);
  SiteCost& cost = ranks[delay.late].costs[state.site];
  cost.blame += seconds;
  if (delay.is_inferred) cost.inferred_blame += seconds;
  chains.add(place_at_end(delay, delay.waiter, timelines), call_in_between(delay, timelines),
             {delay.late, state.site}, seconds, delay.is_inferred);
}

}  // namespace pysample::analysis
