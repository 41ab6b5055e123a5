// Who waits for whom at each moment of a job.
//
// A rank in an MPI call waits while a rank that the call needs is elsewhere. Of several such ranks,
// the one that counts is the last to arrive. That is known only from the call's end, so the graph
// is built for one cell of the timelines after another, from the last to the first.
#pragma once

#include "ledger/timeline.hpp"

namespace pysample::analysis {

class WaitGraph {
 public:
  using Index = std::uint32_t;  // A place among the timelines.
  static constexpr Index kNobody = UINT32_MAX;

  struct Node {
    Index waits_for = kNobody;
    // Where the chain of waits ends: a rank that does not wait. kNobody in a cycle.
    Index root = kNobody;
    bool is_inferred = false;  // Some edge of that chain is inferred.
  };

  // What a call needs, worked out once for each call of each rank.
  struct Needs {
    const profile::MpiCall* call = nullptr;
    bool can_wait = false;
    bool is_known = false;
    bool polls = false;
    bool lacks_recordings = false;  // Of some rank that it needs.
    std::vector<Index> peers;       // Of a point-to-point call that is known.
    std::uint32_t set = 0;          // Of other calls: the ranks that may be needed. See `sets_`.
    Index root = kNobody;           // The rank whose data a broadcast needs.
    std::uint32_t kind = 0;         // Equal for calls that need the same, other than `peers`.
  };

  // The timelines have one step. `ranks` are their ranks in COMM_WORLD, which has `world_size`.
  WaitGraph(std::vector<const RankTimeline*> timelines, profile::RankList ranks,
            std::uint32_t world_size);

  // Each call must be for the cell before that of the last call.
  void move_to(Cell cell);
  [[nodiscard]] const Node& node(Index rank) const { return nodes_[rank]; }
  // Of the ranks that are at work now, the one that waits least in the whole run, or kNobody.
  [[nodiscard]] Index busiest_outside_calls() const { return busiest_; }

  [[nodiscard]] const Needs& needs(Index rank, std::uint32_t call) const {
    return needs_[rank][call];
  }

 private:
  // How well a rank's timeline shows that it arrives at a call right after the present cell.
  enum class Arrival : std::uint8_t { RuledOut, Possible, Likely, Seen };
  // The ranks of a set that are most likely to be the last to arrive, at one cell.
  struct Latest {
    Cell cell = -1;
    std::vector<Index> ranks;
    Index chosen = kNobody;
    // For calls whose peers are not known: how often each rank has shown its arrival so far.
    std::map<Index, std::uint32_t> arrivals;
  };

  [[nodiscard]] Index index_of(std::uint32_t rank) const;
  [[nodiscard]] double cells_in_calls(Index rank) const { return timelines_[rank]->cells_in_calls; }
  std::uint32_t set_of(const std::string& members);
  Needs describe(const profile::MpiCall& call);

  [[nodiscard]] bool is_elsewhere(Index other, Index waiter, const Needs& needs) const;
  [[nodiscard]] Arrival arrival_of(Index other, Index waiter) const;
  void find_latest(std::span<const Index> candidates, Index waiter, const Needs& needs,
                   Latest& latest) const;
  Index choose_awaited(Index waiter, const Needs& needs);
  void add_edge(Index waiter);
  void pass_on_waits();
  void find_roots();

  std::vector<const RankTimeline*> timelines_;
  profile::RankList ranks_;
  std::uint32_t world_size_;
  std::map<std::uint32_t, Index> indices_;
  std::vector<std::vector<Needs>> needs_;
  std::vector<std::vector<Index>> sets_;
  std::vector<bool> is_set_whole_;
  std::map<std::string, std::uint32_t> set_ids_;
  std::map<profile::Attributes, std::uint32_t> kind_ids_;

  // The members below describe the present cell.
  Cell cell_ = 0;
  Index busiest_ = kNobody;
  std::vector<Node> nodes_;
  std::vector<const State*> states_, next_states_;  // The next are those of the cell after it.
  std::vector<const Needs*> present_;               // Null for a rank outside MPI.
  std::vector<Index> last_to_arrive_;  // For each rank's present call, once that is known.
  std::vector<Latest> latest_by_kind_;
  Latest latest_peers_;
  std::vector<Index> undecided_, path_;
  std::vector<std::vector<Index>> partners_;
  std::vector<std::uint8_t> marks_;
};

}  // namespace pysample::analysis
