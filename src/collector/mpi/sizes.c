// How many bytes a call moves. Only the arguments that count on this rank are read, since the
// others may be anything.
#include "call.h"

// The sizes of predefined types, which are never freed. An entry is one word, so that threads need
// no lock. It holds the handle above the size.
enum { kKnownSizeBits = 8, kKnownTypes = 61 };
static uint64_t known_sizes[kKnownTypes];

static uint64_t size_of_type(Word type) {
  uint64_t* entry = &known_sizes[type % kKnownTypes];
  const uint64_t known = __atomic_load_n(entry, __ATOMIC_RELAXED);
  if (known >> kKnownSizeBits == type) return known % (1 << kKnownSizeBits);
  int64_t size = 0;
  // A question about a null handle would call an error handler that the program's call does not.
  if (type == 0 || type == mpi.null_type || mpi.type_size(type, &size) != kMpiSuccess || size <= 0)
    return 0;
  if (is_predefined_type(type) && size < 1 << kKnownSizeBits)
    __atomic_store_n(entry, type << kKnownSizeBits | size, __ATOMIC_RELAXED);
  return size;
}

// The letters of the count and type arguments that describe one buffer.
struct Side {
  enum Letter count, counts, type, types;
};

static int64_t count_for(const struct Call* call, struct Side side, int peer) {
  if (has(call, side.count)) {
    const Word count = argument(call, side.count);
    return call->has_large_counts ? (int64_t)count : (int)count;
  }
  const Word counts = argument(call, side.counts);
  if (counts == 0) return 0;
  return call->has_large_counts ? ((const int64_t*)counts)[peer] : ((const int*)counts)[peer];
}

static uint64_t bytes_for(const struct Call* call, struct Side side, int first_peer, int peers) {
  uint64_t items = 0;
  uint64_t bytes = 0;
  for (int peer = first_peer; peer < first_peer + peers; ++peer) {
    const int64_t count = count_for(call, side, peer);
    if (count <= 0) continue;
    if (has(call, side.type)) {
      items += count;
    } else if (argument(call, side.types) != 0) {
      bytes += count * size_of_type(handle_in(argument(call, side.types), peer));
    }
  }
  return items == 0 ? bytes : items * size_of_type(as_handle(argument(call, side.type)));
}

static int neighbour_count(Word communicator) {
  int topology = 0;
  int count = 0;
  int other = 0;
  mpi.topo_test(communicator, &topology);
  if (topology == mpi.cartesian) {
    mpi.cartdim_get(communicator, &count);
    return 2 * count;
  }
  if (topology == mpi.graph) {
    mpi.comm_rank(communicator, &other);
    mpi.graph_neighbors_count(communicator, other, &count);
  } else if (topology == mpi.distributed_graph) {
    int is_weighted = 0;
    mpi.dist_graph_neighbors_count(communicator, &other, &count, &is_weighted);
  }
  return count;
}

uint64_t bytes_of(const struct Call* call) {
  const enum SizeRule rule = functions[call->index].size_rule;
  if (rule == kNoData) return 0;
  // On an intercommunicator, the ranks on the root's side pass a negative root.
  if (has(call, kRoot) && int_argument(call, kRoot) < 0) return 0;
  const bool is_in_place = has(call, kData) && argument(call, kData) == mpi.in_place;
  const struct Side side = is_in_place
                               ? (struct Side){kOtherCount, kOtherCounts, kOtherType, kOtherTypes}
                               : (struct Side){kCount, kCounts, kType, kTypes};
  if (rule == kBuffer && has(call, side.count)) return bytes_for(call, side, 0, 1);

  const Word communicator = as_handle(argument(call, kCommunicator));
  const struct Peers peers = peers_of(communicator);
  if (peers.group == kMpiNoGroup) {
    mark_incomplete();
    return 0;
  }
  int number = 0;
  if (rule == kBuffer) {
    mpi.comm_rank(communicator, &number);
    return bytes_for(call, side, number, 1);
  }
  if (rule == kEachNeighbour) {
    number = neighbour_count(communicator);
  } else {
    (rule == kEachPeer && peers.is_inter ? mpi.comm_remote_size : mpi.comm_size)(communicator,
                                                                                 &number);
  }
  return bytes_for(call, side, 0, number);
}
