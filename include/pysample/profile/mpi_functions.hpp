// What is known of an MPI function by its name alone. collector/mpi_function_list.h has the table.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pysample::profile {

// Whom or what a call needs before it can end.
enum class MpiNeed : std::uint8_t {
  Nobody,
  Receiver,  // A call that both sends and receives has this too.
  Sender,
  Envelope,     // The sender must have begun, and no data is moved.
  PollsSender,  // A call that polls returns at once, and its loop is what waits.
  Requests,
  AllRequests,
  PollsRequests,
  UnnamedPeers,  // The other side of a window, or the holder of its lock.
  // The rest are collectives.
  Meeting,  // All members, and no data is moved.
  AllMembers,
  DataOfAll,
  SomeMembers,
  Root,
  RootNeedsAll,
};

// `function` is a name such as "MPI_Recv". One that is not in the table needs nobody.
MpiNeed need_of(std::string_view function);

inline bool is_collective(MpiNeed need) { return need >= MpiNeed::Meeting; }
inline bool polls(MpiNeed need) {
  return need == MpiNeed::PollsSender || need == MpiNeed::PollsRequests;
}
inline bool completes_requests(MpiNeed need) {
  return need >= MpiNeed::Requests && need <= MpiNeed::PollsRequests;
}

// The function that a method of mpi4py stands for: MPI_Recv for "Comm.recv", and MPI_Win_fence for
// "Win.Fence". Empty if that is not in the table.
std::string function_of_method(std::string_view method);

}  // namespace pysample::profile
