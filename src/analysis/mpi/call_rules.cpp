#include "call_rules.hpp"

namespace pysample::analysis {
namespace {

using profile::MpiCall;
using profile::MpiNeed;

MpiNeed need_in(const MpiCall& call) { return profile::need_of(call.function); }

// A method such as `scan` is a collective that is made of sends and receives.
MpiNeed need_in_method_or_call(const MpiCall& call) {
  if (is_collective(need_in(call))) return need_in(call);
  const MpiNeed of_method = profile::need_of(profile::function_of_method(call.method));
  return is_collective(of_method) ? of_method : need_in(call);
}

bool lists(const profile::RankList& ranks, std::uint32_t rank) {
  return std::ranges::binary_search(ranks, rank);
}

template <typename T>
bool may_be_equal(const std::optional<T>& left, const std::optional<T>& right) {
  return !left || !right || left == right;
}

bool may_have_same_members(const MpiCall& call, const MpiCall& other) {
  return call.members.empty() || other.members.empty() || call.members == other.members;
}

bool may_send_to(const MpiCall& sender, std::uint32_t from, const MpiCall& receiver,
                 std::uint32_t to) {
  // A call that both sends and receives states only the tag that it receives.
  const bool states_send_tag = sender.sources.empty() && !sender.from_any_source;
  return (sender.has_unknown_peers || lists(sender.destinations, to)) &&
         (receiver.has_unknown_peers || receiver.from_any_source ||
          lists(receiver.sources, from)) &&
         (!states_send_tag || may_be_equal(sender.tag, receiver.tag));
}

}  // namespace

MpiCall with_function(MpiCall call, const std::string& function) {
  if (call.function.empty()) {
    if (call.empty()) call.has_unknown_peers = true;
    call.function = function;
    call.is_seen_from_outside = true;
  }
  if (is_collective(need_in(call))) call.is_collective = true;
  if (call.is_collective && call.is_seen_from_outside) call.has_unknown_peers = false;
  if (call.function == "MPI_Finalize") call.members = profile::kAllRanks;
  return call;
}

bool completes_requests(const MpiCall& call) { return completes_requests(need_in(call)); }

bool polls(const MpiCall& call) {
  return call.function == "mpi4py.futures" || polls(need_in(call));
}

bool can_wait(const MpiCall& call) {
  // The other libraries' calls are recognised only while they wait.
  if (call.is_collective || (!call.function.empty() && !call.function.starts_with("MPI_")))
    return true;
  const bool has_peers = !call.sources.empty() || !call.destinations.empty() ||
                         call.from_any_source || call.has_unknown_peers;
  // Without native frames there is no function, and only a method that can wait has its peers read.
  if (call.function.empty())
    return call.method.starts_with("Request.") || call.local_peer ||
           (has_peers && !call.has_unknown_peers);
  return has_peers && need_in(call) != MpiNeed::Nobody;
}

bool has_known_peers(const MpiCall& call) {
  if (!call.is_collective) return !call.has_unknown_peers && !call.from_any_source;
  return !call.members.empty() && need_in(call) != MpiNeed::SomeMembers;
}

bool is_on_unknown_subset(const MpiCall& call) {
  return call.is_collective && call.members.empty() && call.method.starts_with("Comm.");
}

std::optional<double> longest_transfer(const MpiCall& call) {
  // Less than half of what gigabit Ethernet moves.
  constexpr double kSlowestBytesPerSecond = 50e6;
  if (need_in(call) == MpiNeed::Envelope) return 0;
  if (!call.bytes) return std::nullopt;
  return static_cast<double>(*call.bytes) / kSlowestBytesPerSecond;
}

bool lets_ranks_leave(const MpiCall& call) {
  const MpiNeed need = need_in_method_or_call(call);
  return call.root || completes_requests(need) || need == MpiNeed::SomeMembers ||
         need == MpiNeed::Root || need == MpiNeed::RootNeedsAll;
}

bool joins_ranks(const MpiCall& call) {
  if (call.is_collective) return !lets_ranks_leave(call) || completes_requests(call);
  return call.function == "torch.distributed" || need_in(call) == MpiNeed::AllRequests ||
         (!call.sources.empty() && !call.destinations.empty());
}

std::optional<std::uint32_t> sending_root(const MpiCall& call) {
  return need_in_method_or_call(call) == MpiNeed::Root ? call.root : std::nullopt;
}

bool is_same_collective(const MpiCall& call, const MpiCall& other) {
  // One method of mpi4py may make several different calls, one after the other.
  const bool has_same_name = (!call.function.empty() && call.function == other.function) ||
                             (!call.method.empty() && call.method == other.method);
  // A collective that was started earlier is completed by any of the Wait and Test functions.
  const bool may_be_same = has_same_name || (completes_requests(call) && completes_requests(other));
  return other.is_collective && may_be_same && may_have_same_members(call, other) &&
         may_be_equal(call.root, other.root);
}

bool may_exchange(const MpiCall& call, std::uint32_t rank, const MpiCall& other,
                  std::uint32_t other_rank) {
  return !other.is_collective && may_have_same_members(call, other) &&
         (may_send_to(call, rank, other, other_rank) || may_send_to(other, other_rank, call, rank));
}

}  // namespace pysample::analysis
