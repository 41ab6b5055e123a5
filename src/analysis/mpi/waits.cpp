#include "pysample/analysis/waits.hpp"

#include <fmt/format.h>

#include <set>

#include "call_rules.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

using profile::MpiCall;
using profile::RankList;

// The ranks' samples are not of exactly the same moment, so calls that have only just begun can
// look like a cycle.
constexpr double kLeastSecondsInCycle = 0.05;
constexpr double kLongestTransferOfUnknownSize = 60;  // In seconds.

template <typename Key>
std::uint64_t count_of(const std::map<Key, profile::MpiCount>& counts, const Key& key) {
  const auto found = counts.find(key);
  return found == counts.end() ? 0 : found->second.count;
}

class WaitFinder {
 public:
  WaitFinder(const std::vector<const ProcessSnapshot*>& processes, const RankList& ended)
      : spans_hosts_(spans_hosts(processes)) {
    for (const std::uint32_t rank : ended) ranks_[rank];
    for (const ProcessSnapshot* process : processes) {
      if (process->rank) add(*process);
    }
    for (const auto& [number, rank] : ranks_) {
      if (!rank.wait) continue;
      for (const std::uint32_t peer : rank.wait->call.destinations)
        senders_to_[peer].push_back(number);
      if (rank.wait->call.has_unknown_peers) unknown_senders_.push_back(number);
    }
    if (!ranks_.empty()) world_size_ = std::max(world_size_, ranks_.rbegin()->first + 1);
  }

  Waits find() {
    Waits result;
    result.waits.reserve(ranks_.size());
    for (auto& [number, rank] : ranks_) {
      if (!rank.wait) continue;
      RankWait& wait = *rank.wait;
      if (wait.call.is_collective) {
        resolve_collective(rank, wait);
      } else if (wait.call.from_any_source && !wait.call.members.empty()) {
        resolve_any_source(wait);
      } else if (has_known_peers(wait.call)) {
        resolve_peers(rank, wait);
      }
      result.waits.push_back(wait);
    }
    result.cycle = find_cycle();
    result.is_cycle_certain = std::ranges::none_of(result.cycle, [&](std::uint32_t number) {
      return find_rank(number)->wait->may_be_transfer;
    });
    if (spans_hosts_) result.hosts_of_cycle = hosts_of(result.cycle);
    result.absent = describe_absent();
    return result;
  }

 private:
  struct Rank {
    const ProcessSnapshot* process = nullptr;  // Null once it has ended.
    std::optional<RankWait> wait;
    bool has_other_threads = false;  // That may send what its peers wait for.
  };

  void add(const ProcessSnapshot& process) {
    Rank& rank = ranks_[process.rank.value_or(0)];
    if (rank.wait) return;
    if (rank.process == nullptr) rank.process = &process;
    world_size_ = std::max(world_size_, process.world_size.value_or(0));
    for (const ThreadSnapshot& thread : process.threads) {
      const Site& site = thread.site;
      const MpiCall call =
          with_function(thread.mpi, site.call.starts_with("MPI_") ? site.call : "");
      if (!rank.wait && !call.empty() && can_wait(call)) {
        rank.process = &process;
        rank.wait = RankWait{process.rank.value_or(0), site, call};
      } else if (!site.file.empty() && !thread.sample.waits_for_ever) {
        rank.has_other_threads = true;
      }
    }
  }

  [[nodiscard]] const Rank* find_rank(std::uint32_t number) const {
    const auto found = ranks_.find(number);
    return found == ranks_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] const MpiCall* call_of(std::uint32_t number) const {
    const Rank* rank = find_rank(number);
    return rank != nullptr && rank->wait ? &rank->wait->call : nullptr;
  }
  [[nodiscard]] const profile::MpiCounts* counts_of(std::uint32_t number) const {
    const Rank* rank = find_rank(number);
    return rank != nullptr && rank->process != nullptr ? rank->process->mpi_counts.get() : nullptr;
  }

  // `entered` is the number of collectives on these members that the waiter has entered, if known.
  [[nodiscard]] bool has_not_entered(std::uint32_t member, const MpiCall& call,
                                     std::optional<std::uint64_t> entered) const {
    const MpiCall* theirs = call_of(member);
    if (theirs != nullptr && is_same_collective(call, *theirs)) return false;
    const profile::MpiCounts* counts = counts_of(member);
    if (!entered || counts == nullptr) return true;
    // A rank may already have left a collective such as Reduce that others are still in.
    const bool is_in_another = theirs != nullptr && theirs->is_collective &&
                               !completes_requests(*theirs) && theirs->members == call.members;
    return count_of(counts->collectives, call.members) - (is_in_another ? 1 : 0) < *entered;
  }

  void resolve_collective(const Rank& rank, RankWait& wait) {
    const MpiCall& call = wait.call;
    const bool is_known = has_known_peers(call);
    std::optional<std::uint64_t> entered;
    if (rank.process->mpi_counts && is_known && !completes_requests(call))
      entered = count_of(rank.process->mpi_counts->collectives, call.members);
    const auto root = sending_root(call);
    if (root && find_rank(*root) != nullptr && has_not_entered(*root, call, entered)) {
      wait.waits_for = std::make_shared<RankList>(RankList{*root});
      // A root that waits elsewhere may have sent its data already.
      wait.is_inferred = !entered && call_of(*root) != nullptr;
      return;
    }

    MpiCall common = call;
    common.bytes = entered;
    auto& [absent, lacks_ranks] = absent_by_call_[to_attributes(common)];
    if (!absent) {
      RankList list = profile::parse_rank_set(
          call.members.empty() ? profile::kAllRanks : call.members, world_size_);
      lacks_ranks =
          std::erase_if(list, [&](auto member) { return find_rank(member) == nullptr; }) > 0;
      std::erase_if(list, [&](auto member) { return !has_not_entered(member, call, entered); });
      absent = std::make_shared<const RankList>(std::move(list));
    }
    if (absent->empty() && lacks_ranks) return;
    wait.waits_for = absent;
    wait.has_met = absent->empty();
    // Only counts tell a rank that has not come from one that has already left.
    wait.is_inferred = !is_known || (!entered && lets_ranks_leave(call));
    wait.needs_all = is_known && !lets_ranks_leave(call);
  }

  void resolve_any_source(RankWait& wait) {
    auto& members = members_by_set_[wait.call.members];
    if (!members)
      members = std::make_shared<RankList>(profile::parse_rank_set(wait.call.members, world_size_));
    const auto has_met = [&](std::uint32_t other) {
      return meets(wait, other) && std::ranges::binary_search(*members, other);
    };
    wait.has_met = std::ranges::any_of(senders_to_[wait.rank], has_met) ||
                   std::ranges::any_of(unknown_senders_, has_met);
    wait.waits_for = members->size() > 1 ? members : std::make_shared<RankList>();
  }

  [[nodiscard]] bool meets(const RankWait& wait, std::uint32_t peer) const {
    const MpiCall* theirs = call_of(peer);
    return theirs != nullptr && peer != wait.rank &&
           may_exchange(wait.call, wait.rank, *theirs, peer);
  }

  // A wait for several requests does not show which of them are complete. But a receive from a rank
  // that has sent no more than has been received is certainly not.
  [[nodiscard]] RankList silent_sources(const Rank& rank, const RankWait& wait) const {
    const profile::MpiCounts* own = rank.process->mpi_counts.get();
    RankList silent = wait.call.sources;
    std::erase_if(silent, [&](std::uint32_t source) {
      const profile::MpiCounts* theirs = counts_of(source);
      // A blocking send is counted only when it ends.
      return own == nullptr || theirs == nullptr ||
             count_of(theirs->sent, wait.rank) > count_of(own->received, source) ||
             (meets(wait, source) && !completes_requests(*call_of(source)));
    });
    return silent;
  }

  void resolve_peers(const Rank& rank, RankWait& wait) const {
    RankList peers = wait.call.needs_only_one ? RankList() : silent_sources(rank, wait);
    wait.needs_all = !peers.empty();
    if (peers.empty()) {
      std::ranges::set_union(wait.call.sources, wait.call.destinations, std::back_inserter(peers));
      const auto has_met = [&](std::uint32_t peer) { return meets(wait, peer); };
      wait.has_met = std::ranges::all_of(peers, has_met);
      wait.may_be_transfer = rank.process->seconds_in_place <
                             longest_transfer(wait.call).value_or(kLongestTransferOfUnknownSize);
      wait.is_inferred = peers.size() > 1 && !wait.call.needs_only_one;
      if (!wait.has_met) std::erase_if(peers, has_met);
    }
    wait.waits_for = std::make_shared<RankList>(std::move(peers));
  }

  // Sets aside every rank that may yet go on, until only those are left that never can.
  [[nodiscard]] std::set<std::uint32_t> find_blocked() const {
    std::set<std::uint32_t> blocked;
    for (const auto& [number, rank] : ranks_) {
      const auto& wait = rank.wait;
      if (wait && wait->waits_for && !wait->has_met && !wait->is_inferred &&
          wait->call.polls_with.empty() && !rank.has_other_threads &&
          rank.process->seconds_in_place >= kLeastSecondsInCycle) {
        blocked.insert(number);
      }
    }
    // The ranks with one list and one need go on together. Each such group counts how many more of
    // the ranks in its list must be set aside until it is.
    struct Waiters {
      RankList ranks;
      std::ptrdiff_t obstacles = 0;
    };
    std::map<std::pair<const RankList*, bool>, Waiters> groups;
    for (const std::uint32_t number : blocked) {
      const RankWait& wait = *find_rank(number)->wait;
      groups[{wait.waits_for.get(), wait.needs_all}].ranks.push_back(number);
    }
    std::map<std::uint32_t, std::vector<Waiters*>> waiters_for;
    RankList freed;
    for (auto& [key, group] : groups) {
      const auto [list, needs_all] = key;
      for (const std::uint32_t number : *list) {
        if (!blocked.contains(number)) continue;
        waiters_for[number].push_back(&group);
        ++group.obstacles;
      }
      if (!needs_all)
        group.obstacles = !list->empty() && group.obstacles == std::ssize(*list) ? 1 : 0;
      if (group.obstacles == 0) freed.insert(freed.end(), group.ranks.begin(), group.ranks.end());
    }
    for (std::size_t next = 0; next < freed.size(); ++next) {
      blocked.erase(freed[next]);
      for (Waiters* group : waiters_for[freed[next]]) {
        if (--group->obstacles == 0)
          freed.insert(freed.end(), group->ranks.begin(), group->ranks.end());
      }
    }
    return blocked;
  }

  [[nodiscard]] RankList find_cycle() const {
    const std::set<std::uint32_t> blocked = find_blocked();
    if (blocked.empty()) return {};
    RankList path;
    std::set<std::uint32_t> seen;
    std::uint32_t next = *blocked.begin();
    while (seen.insert(next).second) {
      path.push_back(next);
      const RankWait& wait = *find_rank(next)->wait;
      next = *std::ranges::find_if(*wait.waits_for, [&](std::uint32_t other) {
        return blocked.contains(other) &&
               (other != wait.rank || !wait.call.from_any_source || wait.waits_for->size() == 1);
      });
    }
    return {std::ranges::find(path, next), path.end()};
  }

  [[nodiscard]] std::string hosts_of(const RankList& numbers) const {
    std::map<std::string, RankList> by_host;
    for (const std::uint32_t number : numbers)
      by_host[find_rank(number)->process->host].push_back(number);
    std::set<std::string> parts;
    for (const auto& [host, ranks] : by_host)
      parts.insert(fmt::format("{} on {}", listed("rank", ranks), host));
    return names_text(parts);
  }

  [[nodiscard]] std::vector<std::string> describe_absent() const {
    std::set<const RankList*> lists;
    std::set<std::uint32_t> awaited;
    for (const auto& [number, rank] : ranks_) {
      if (rank.wait && rank.wait->waits_for && lists.insert(rank.wait->waits_for.get()).second)
        awaited.insert(rank.wait->waits_for->begin(), rank.wait->waits_for->end());
    }
    std::vector<const ProcessSnapshot*> processes;
    RankList ended;
    for (const std::uint32_t number : awaited) {
      const Rank* rank = find_rank(number);
      if (rank != nullptr && rank->process == nullptr) ended.push_back(number);
      if (rank != nullptr && rank->process != nullptr && !rank->wait)
        processes.push_back(rank->process);
    }
    std::vector<std::string> places;
    for (const Group& group : group_alike(processes)) {
      places.push_back(fmt::format("{} {} in {}{}", listed("rank", group.ranks),
                                   group.ranks.size() == 1 ? "is" : "are",
                                   group.first->threads.front().site.name(),
                                   spans_hosts_ ? ", on " + names_text(group.hosts) : ""));
    }
    if (!ended.empty())
      places.push_back(listed("rank", ended) + (ended.size() == 1 ? " has ended" : " have ended"));
    return places;
  }

  bool spans_hosts_;
  std::map<std::uint32_t, Rank> ranks_;
  std::map<std::uint32_t, RankList> senders_to_;
  RankList unknown_senders_;
  std::map<std::string, std::shared_ptr<const RankList>> members_by_set_;
  std::uint32_t world_size_ = 0;
  // The ranks that a collective lacks, and whether some of its members have no snapshot.
  std::map<profile::Attributes, std::pair<std::shared_ptr<const RankList>, bool>> absent_by_call_;
};

// Such as " for rank 1, tag 7". Empty if nothing is known. Half of a job may share one long list,
// so `lists` keeps the text of each.
std::string awaited_text(const RankWait& wait, std::map<const RankList*, std::string>& lists) {
  const MpiCall& call = wait.call;
  const std::string tag = call.tag ? fmt::format(", tag {}", *call.tag) : "";
  if (call.from_any_source) return " for any rank" + tag;
  if (call.local_peer && !call.is_collective)
    return fmt::format(" for rank {} of another communicator{}", *call.local_peer, tag);
  if (!wait.waits_for) return {};
  // Communicators are told apart only by their ranks.
  if (wait.waits_for->empty())
    return wait.is_inferred ? "" : " with all its ranks, though perhaps on different communicators";
  std::string& list = lists[wait.waits_for.get()];
  if (list.empty()) list = listed("rank", *wait.waits_for);
  const bool is_one = wait.waits_for->size() == 1;
  return fmt::format("{} for {}{}{}", wait.is_inferred ? ", probably" : "",
                     call.needs_only_one && !is_one ? "one of " : "", list,
                     !call.is_collective || wait.is_inferred ? tag
                     : is_one                                ? ", which has not entered it"
                                                             : ", which have not entered it");
}

}  // namespace

std::vector<std::string> Waits::clauses(std::size_t limit) const {
  std::vector<std::pair<std::string, RankList>> groups;
  std::map<std::string, std::size_t> indices;
  std::map<const RankList*, std::string> lists;
  for (const RankWait& wait : waits) {
    const std::string awaited = awaited_text(wait, lists);
    if (awaited.empty()) continue;
    const std::string& name = wait.call.method.empty() ? wait.call.function : wait.call.method;
    std::string text = name.substr(name.find_first_of("._") + 1) + awaited;
    if (!wait.site.file.empty()) text += fmt::format(", at {}", wait.site.place());
    const auto [entry, is_new] = indices.try_emplace(text, groups.size());
    if (is_new) groups.emplace_back(std::move(text), RankList());
    groups[entry->second].second.push_back(wait.rank);
  }
  std::vector<std::string> all;
  for (const auto& [text, ranks] : std::span(groups).first(std::min(groups.size(), limit))) {
    all.push_back(fmt::format("{} {} in {}", listed("rank", ranks),
                              ranks.size() == 1 ? "waits" : "wait", text));
  }
  if (groups.size() > limit) all.push_back("and " + counted(groups.size() - limit, "more wait"));
  std::ranges::copy(std::span(absent).first(std::min(absent.size(), limit)),
                    std::back_inserter(all));
  return all;
}

std::string Waits::cycle_text() const {
  // A longer cycle is shortened in the middle.
  constexpr std::size_t kMaxRanksShown = 8;
  std::string text;
  for (std::size_t index = 0; index < cycle.size(); ++index) {
    if (index + 1 < kMaxRanksShown || index + 1 == cycle.size()) {
      text += fmt::format("{} -> ", cycle[index]);
    } else if (index + 1 == kMaxRanksShown) {
      text += "... -> ";
    }
  }
  return cycle.empty() ? "" : text + std::to_string(cycle.front());
}

std::string Waits::verdict() const {
  return fmt::format("{} a deadlock: {}{}", is_cycle_certain ? "This is" : "If this lasts, it is",
                     cycle_text(), hosts_of_cycle.empty() ? "" : ", with " + hosts_of_cycle);
}

Waits find_waits(const std::vector<const ProcessSnapshot*>& processes, const RankList& ended) {
  return WaitFinder(processes, ended).find();
}

}  // namespace pysample::analysis
