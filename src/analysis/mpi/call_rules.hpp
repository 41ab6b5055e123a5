// What it takes for an MPI call to end. The analysis of a whole run and that of a hang share this.
#pragma once

#include "pysample/profile/mpi.hpp"

namespace pysample::analysis {

// Fills in what a sample's attributes leave open. `function` is the MPI call in its stack.
profile::MpiCall with_function(profile::MpiCall call, const std::string& function);

// Whether the call can wait for another rank at all.
bool can_wait(const profile::MpiCall& call);
// Whether the ranks that the call needs are known, rather than inferred.
bool has_known_peers(const profile::MpiCall& call);
// Whether mpi4py's operands have shown only that a collective is not on COMM_WORLD.
bool is_on_unknown_subset(const profile::MpiCall& call);
bool completes_requests(const profile::MpiCall& call);
// Whether it only looks for a message, and returns at once.
bool polls(const profile::MpiCall& call);
// The seconds that the call's data can take on a slow network. Empty if its size is not known.
std::optional<double> longest_transfer(const profile::MpiCall& call);
// Whether some ranks may leave the collective before the others have entered it.
bool lets_ranks_leave(const profile::MpiCall& call);
// Whether the ranks that the call waits for cannot go on without its rank either.
bool joins_ranks(const profile::MpiCall& call);
// The root, if the call is one that needs only the root's data, such as a broadcast.
std::optional<std::uint32_t> sending_root(const profile::MpiCall& call);

bool is_same_collective(const profile::MpiCall& call, const profile::MpiCall& other);
// Whether the two ranks' calls may be the two ends of one message.
bool may_exchange(const profile::MpiCall& call, std::uint32_t rank, const profile::MpiCall& other,
                  std::uint32_t other_rank);

}  // namespace pysample::analysis
