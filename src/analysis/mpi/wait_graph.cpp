#include "wait_graph.hpp"

#include "call_rules.hpp"

namespace pysample::analysis {
WaitGraph::WaitGraph(std::vector<const RankTimeline*> timelines, profile::RankList ranks,
                     std::uint32_t world_size)
    : timelines_(std::move(timelines)),
      ranks_(std::move(ranks)),
      world_size_(world_size),
      nodes_(timelines_.size()),
      states_(timelines_.size(), &RankTimeline::kUnseen),
      next_states_(states_),
      present_(timelines_.size()),
      last_to_arrive_(timelines_.size(), kNobody),
      partners_(timelines_.size()) {
  for (Index index = 0; index < ranks_.size(); ++index) indices_[ranks_[index]] = index;
  for (const RankTimeline* timeline : timelines_) {
    std::vector<Needs>& all = needs_.emplace_back();
    for (const profile::MpiCall& call : timeline->calls) all.push_back(describe(call));
  }
  latest_by_kind_.resize(kind_ids_.size());
}

WaitGraph::Index WaitGraph::index_of(std::uint32_t rank) const {
  const auto found = indices_.find(rank);
  return found == indices_.end() ? kNobody : found->second;
}

std::uint32_t WaitGraph::set_of(const std::string& members) {
  const auto [entry, is_new] = set_ids_.try_emplace(members, sets_.size());
  if (!is_new) return entry->second;
  std::vector<Index>& set = sets_.emplace_back();
  const profile::RankList ranks = profile::parse_rank_set(members, world_size_);
  for (const std::uint32_t rank : ranks) set.push_back(index_of(rank));
  is_set_whole_.push_back(std::erase(set, kNobody) == 0 && !ranks.empty());
  return entry->second;
}

WaitGraph::Needs WaitGraph::describe(const profile::MpiCall& call) {
  Needs needs{&call, can_wait(call), has_known_peers(call)};
  if (!needs.can_wait) return needs;
  needs.polls = polls(call);
  if (needs.is_known && !call.is_collective) {
    for (const auto* ranks : {&call.sources, &call.destinations}) {
      for (const std::uint32_t rank : *ranks) {
        if (std::ranges::count(needs.peers, index_of(rank)) == 0)
          needs.peers.push_back(index_of(rank));
      }
    }
    needs.lacks_recordings = std::erase(needs.peers, kNobody) > 0;
    return needs;
  }
  needs.set = set_of(call.members.empty() ? std::string(profile::kAllRanks) : call.members);
  needs.lacks_recordings = !is_set_whole_[needs.set];
  if (const auto root = sending_root(call)) needs.root = index_of(*root);
  const profile::MpiCall common =
      needs.is_known ? call : profile::MpiCall{.members = call.members, .only_polls = needs.polls};
  needs.kind = kind_ids_.try_emplace(to_attributes(common), kind_ids_.size()).first->second;
  return needs;
}

bool WaitGraph::is_elsewhere(Index other, Index waiter, const Needs& needs) const {
  const Needs* theirs = present_[other];
  if (theirs == nullptr) return true;
  if (!needs.is_known) return false;
  if (needs.call->is_collective) {
    const bool is_of_same_kind =
        theirs->is_known && theirs->call->is_collective && theirs->kind == needs.kind;
    return !is_of_same_kind && !is_same_collective(*needs.call, *theirs->call);
  }
  return other != waiter &&
         !may_exchange(*needs.call, ranks_[waiter], *theirs->call, ranks_[other]);
}

WaitGraph::Arrival WaitGraph::arrival_of(Index other, Index waiter) const {
  const Lane& theirs = timelines_[other]->main();
  const State &now = *states_[other], &next = *next_states_[other];
  const Needs& needs = *present_[waiter];
  const bool is_on_subset = is_on_unknown_subset(*needs.call);
  // Where many steps pass between two cells, what a rank does next says nothing of this one.
  if (!timelines_[other]->resolves_steps && !is_on_subset) return Arrival::Possible;
  // The ranks' samples of one tick can fall into neighbouring cells.
  const bool joins_call =
      needs.call->is_collective && next.is_in_call() && !next.is_at_place_of(now);
  if (theirs.begins_call(cell_ + 1) || joins_call) return Arrival::Seen;
  if (theirs.begins_call(cell_ + 2)) return Arrival::Likely;
  // A call that is still going on when a recording ends has seen nobody arrive.
  const bool is_end = cell_ + 2 >= std::min(theirs.end(), timelines_[waiter]->main().end());
  // A call that polls also ends without anybody's arrival, and one that the layer has not seen
  // leaves no trace in the other rank either.
  if (timelines_[other]->has_layer && !is_end && !needs.polls && !needs.call->is_seen_from_outside)
    return Arrival::RuledOut;
  return now.site != next.site ? Arrival::Likely : Arrival::Possible;
}

void WaitGraph::find_latest(std::span<const Index> candidates, Index waiter, const Needs& needs,
                            Latest& latest) const {
  latest.cell = cell_;
  latest.ranks.clear();
  Arrival best = Arrival::Possible;
  for (const Index other : candidates) {
    if (!is_elsewhere(other, waiter, needs)) continue;
    const Arrival arrival = arrival_of(other, waiter);
    if (arrival > best) latest.ranks.clear();
    best = std::max(best, arrival);
    if (arrival == best) latest.ranks.push_back(other);
  }
  if (is_on_unknown_subset(*needs.call)) {
    // Where ticks are sparse, some arrivals leave no trace. Ranks that have nothing to do with this
    // call would then be chosen, so those whose arrivals have been seen most often come first.
    std::uint32_t most = 0;
    for (const Index rank : latest.ranks)
      most = std::max(most, latest.arrivals[rank] += best > Arrival::Possible ? 1 : 0);
    if (best == Arrival::Possible)
      std::erase_if(latest.ranks, [&](Index rank) { return 2 * latest.arrivals[rank] < most; });
  }
  // Of ranks that may all be the last, the likeliest is the one that waits least in the whole run.
  latest.chosen =
      latest.ranks.empty()
          ? kNobody
          : std::ranges::min(latest.ranks, {}, [&](Index rank) { return cells_in_calls(rank); });
}

WaitGraph::Index WaitGraph::choose_awaited(Index waiter, const Needs& needs) {
  const bool has_peers = needs.is_known && !needs.call->is_collective;
  if (needs.root != kNobody && is_elsewhere(needs.root, waiter, needs) &&
      arrival_of(needs.root, waiter) != Arrival::RuledOut) {
    return needs.root;
  }
  // All ranks in one collective share the search, which would otherwise be quadratic.
  Latest& latest = has_peers ? latest_peers_ : latest_by_kind_[needs.kind];
  if (has_peers || latest.cell != cell_)
    find_latest(has_peers ? needs.peers : sets_[needs.set], waiter, needs, latest);
  return latest.chosen;
}

void WaitGraph::add_edge(Index waiter) {
  const Needs* needs = present_[waiter];
  const State& now = *states_[waiter];
  const bool is_same_call = needs != nullptr && next_states_[waiter]->is_at_place_of(now) &&
                            !timelines_[waiter]->main().begins_call(cell_ + 1);
  Node& node = nodes_[waiter] = {};
  Index& awaited = last_to_arrive_[waiter];
  if (!is_same_call) awaited = kNobody;
  if (needs == nullptr || !needs->can_wait || now.moves_data) return;

  if (awaited == kNobody || !is_elsewhere(awaited, waiter, *needs))
    awaited = choose_awaited(waiter, *needs);
  node.waits_for = awaited;
  node.is_inferred = !needs->is_known;
  if (awaited == kNobody && !needs->peers.empty()) undecided_.push_back(waiter);
}

// Neighbours that are both in an exchange may be in different steps of it. So a rank whose peer
// seems to be there, but waits itself, waits for that peer.
void WaitGraph::pass_on_waits() {
  path_.clear();
  for (const Index rank : undecided_) {
    for (const Index peer : present_[rank]->peers) {
      if (present_[peer] == nullptr || is_elsewhere(peer, rank, *present_[rank])) continue;
      if (partners_[peer].empty() && nodes_[peer].waits_for != kNobody) path_.push_back(peer);
      partners_[peer].push_back(rank);
    }
  }
  for (std::size_t next = 0; next < path_.size(); ++next) {
    for (const Index rank : partners_[path_[next]]) {
      if (nodes_[rank].waits_for != kNobody) continue;
      nodes_[rank].waits_for = path_[next];
      path_.push_back(rank);
    }
  }
  for (const Index rank : undecided_) {
    for (const Index peer : present_[rank]->peers) partners_[peer].clear();
  }
}

void WaitGraph::find_roots() {
  enum Mark : std::uint8_t { kNew, kOnPath, kDone };
  marks_.assign(nodes_.size(), kNew);
  for (Index start = 0; start < nodes_.size(); ++start) {
    path_.clear();
    Index end = start;
    for (; marks_[end] == kNew && nodes_[end].waits_for != kNobody; end = nodes_[end].waits_for) {
      marks_[end] = kOnPath;
      path_.push_back(end);
    }
    const Index root = marks_[end] == kNew ? end : nodes_[end].root;
    bool is_inferred = marks_[end] == kDone && nodes_[end].is_inferred;
    for (auto rank = path_.rbegin(); rank != path_.rend(); ++rank) {
      Node& node = nodes_[*rank];
      node.root = root;
      is_inferred = node.is_inferred = node.is_inferred || is_inferred;
      marks_[*rank] = kDone;
    }
  }
}

void WaitGraph::move_to(Cell cell) {
  cell_ = cell;
  busiest_ = kNobody;
  next_states_.swap(states_);
  for (Index rank = 0; rank < nodes_.size(); ++rank) {
    const State& state = timelines_[rank]->main().at(cell);
    states_[rank] = &state;
    present_[rank] = state.is_in_call() ? &needs_[rank][state.call] : nullptr;
    const bool is_at_work = !state.is_in_call() && state.kind != State::Kind::Unseen;
    if (is_at_work && (busiest_ == kNobody || cells_in_calls(rank) < cells_in_calls(busiest_)))
      busiest_ = rank;
  }
  undecided_.clear();
  for (Index rank = 0; rank < nodes_.size(); ++rank) add_edge(rank);
  pass_on_waits();
  find_roots();
}

}  // namespace pysample::analysis
