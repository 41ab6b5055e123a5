#include "call_rules.hpp"

namespace pysample::analysis {
namespace {

using profile::MpiCall;

bool is_named(const std::string& function, std::initializer_list<std::string_view> beginnings) {
  const std::string_view name = std::string_view(function).substr(function.find('_') + 1);
  return !name.ends_with("_init") && std::ranges::any_of(beginnings, [&](std::string_view start) {
    return name.starts_with(start);
  });
}

bool is_collective_function(const std::string& function) {
  if (function == "MPI_Alloc_mem" || function == "MPI_Reduce_local") return false;
  if (is_named(function, {"File_read", "File_write"})) return function.ends_with("_all");
  return function == "MPI_Finalize" || function == "MPI_Comm_create" ||
         function == "MPI_Win_create" ||
         is_named(function, {"Barrier", "Bcast", "All", "Gather", "Scatter", "Reduce", "Scan",
                             "Exscan", "Neighbor_", "Comm_dup", "Comm_split", "Cart_create",
                             "Cart_sub", "Win_fence", "Win_allocate", "File_open", "File_close"});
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
  if (!call.function.empty()) return call;
  if (call.empty()) call.has_unknown_peers = true;
  call.function = function;
  call.is_collective = call.is_collective || is_collective_function(function);
  if (call.is_collective) call.has_unknown_peers = false;
  if (function == "MPI_Finalize") call.members = profile::kAllRanks;
  return call;
}

bool completes_requests(const MpiCall& call) {
  return is_named(call.function, {"Wait", "Test"}) && call.function != "MPI_Test_cancelled";
}

bool polls(const MpiCall& call) {
  return call.function == "mpi4py.futures" ||
         is_named(call.function, {"Test", "Iprobe", "Improbe"});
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
  return has_peers && (completes_requests(call) ||
                       is_named(call.function, {"Send", "Ssend", "Rsend", "Recv", "Mrecv", "Probe",
                                                "Mprobe", "Iprobe", "Improbe"}));
}

bool has_known_peers(const MpiCall& call) {
  if (!call.is_collective) return !call.has_unknown_peers && !call.from_any_source;
  // These collectives need only some of their communicator's ranks.
  return !call.members.empty() && !is_named(call.function, {"Neighbor_", "Scan", "Exscan"});
}

std::optional<double> longest_transfer(const MpiCall& call) {
  // Less than half of what gigabit Ethernet moves.
  constexpr double kSlowestBytesPerSecond = 50e6;
  if (is_named(call.function, {"Probe", "Mprobe"})) return 0;
  if (!call.bytes) return std::nullopt;
  return static_cast<double>(*call.bytes) / kSlowestBytesPerSecond;
}

bool lets_ranks_leave(const MpiCall& call) {
  return call.root || completes_requests(call) || call.method.ends_with("can") ||
         is_named(call.function, {"Bcast", "Gather", "Scatter", "Scan", "Exscan", "Neighbor_"}) ||
         call.function == "MPI_Reduce";
}

std::optional<std::uint32_t> sending_root(const MpiCall& call) {
  const bool sends = is_named(call.function, {"Bcast", "Scatter"}) || call.method == "Comm.Bcast" ||
                     call.method == "Comm.bcast";
  return sends ? call.root : std::nullopt;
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
