// What a recording knows of MPI beyond its stacks. All ranks are those of COMM_WORLD, unless a
// comment says otherwise.
#pragma once

#include <span>

#include "pysample/profile/model.hpp"
#include "pysample/profile/mpi_functions.hpp"

namespace pysample::profile {

using RankList = std::vector<std::uint32_t>;

// A set of ranks as text, such as "0-6:2,9" for 0, 2, 4, 6 and 9. All of COMM_WORLD is "all".
inline constexpr std::string_view kAllRanks = "all";
std::string rank_set_text(RankList ranks);
// Sorted. Empty if the text is malformed, or names a rank that is not below `world_size`.
RankList parse_rank_set(std::string_view text, std::uint32_t world_size);

// The call that a sample is in. It is stored as the sample's attributes.
struct MpiCall {
  std::string method;    // mpi4py's, such as "Comm.recv".
  std::string function;  // Such as "MPI_Mprobe". Only the MPI layer gives it.
  bool is_collective = false;
  std::string members;  // The communicator's ranks, as a set of ranks. Empty if they are not known.
  RankList sources, destinations;
  bool from_any_source = false;
  bool needs_only_one = false;     // The call ends as soon as one of its peers acts.
  bool has_unknown_peers = false;  // It has more peers than those listed.
  std::optional<std::uint32_t> root;
  // The peer or the root, as a rank of a communicator whose members are not known.
  std::optional<std::uint32_t> local_peer;
  std::optional<std::uint32_t> tag;
  std::optional<std::uint64_t> bytes;
  // The method, such as "Test", that the `while` loop around the sample looks with. The sample may
  // be between two looks, and then the other fields are those of the last look.
  std::string polls_with;
  bool only_polls = false;  // That loop does nothing else.
  // The function comes from the stack, and not from the MPI layer. This is no attribute.
  bool is_seen_from_outside = false;

  [[nodiscard]] bool empty() const { return method.empty() && function.empty(); }
  bool operator==(const MpiCall&) const = default;
};

Attributes to_attributes(const MpiCall& call);
// An attribute that is malformed counts as missing.
MpiCall mpi_call_of(const Attributes& attributes);

struct MpiCount {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;

  MpiCount& operator+=(const MpiCount& more) {
    count += more.count;
    bytes += more.bytes;
    return *this;
  }
  bool operator==(const MpiCount&) const = default;
};

// The least and the greatest size that has this many bits.
inline std::pair<std::uint64_t, std::uint64_t> size_range(std::uint32_t bits) {
  const std::uint64_t least = bits == 0 ? 0 : std::uint64_t{1} << std::min(bits - 1, 63U);
  return {least, bits == 0 ? 0 : 2 * least - 1};
}

// The MPI layer's exact totals.
struct MpiCounts {
  bool is_complete = true;  // False if the layer could not count some message or size.
  std::map<std::string, MpiCount> functions;
  // The blocking collectives that have been entered, by their communicator's set of ranks.
  std::map<std::string, MpiCount> collectives;
  // Point-to-point messages by peer, and those sent by the number of bits in their size.
  std::map<std::uint32_t, MpiCount> sent, received, sizes;

  bool operator==(const MpiCounts&) const = default;
};

}  // namespace pysample::profile
