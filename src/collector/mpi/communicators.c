#include "communicators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "table.h"

// An entry of the cache is one word, so that threads read it without a lock. It holds the handle,
// and above that the group plus 1 and whether the handle is an intercommunicator.
enum { kHandleBits = 48, kInterBit = 63, kCacheRowBits = 10, kCacheWays = 4 };
static const uint64_t kHandleMask = (UINT64_C(1) << kHandleBits) - 1;

static uint64_t handle_cache[1 << kCacheRowBits][kCacheWays];
static pthread_mutex_t groups_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint32_t used_members;
static enum { kNotInitialised, kUsable, kFinalised } stage;

bool is_mpi_usable(void) {
  const int known = __atomic_load_n(&stage, __ATOMIC_ACQUIRE);
  if (__builtin_expect(known == kUsable, 1)) return true;
  if (known == kFinalised) return false;
  int has_begun = 0;
  int has_ended = 0;
  int size = 0;
  if (mpi.initialized(&has_begun) != kMpiSuccess || !has_begun ||
      mpi.finalized(&has_ended) != kMpiSuccess || has_ended ||
      mpi.comm_size(mpi.world, &size) != kMpiSuccess) {
    return false;
  }
  __atomic_store_n(&table->header.world_size, size, __ATOMIC_RELAXED);
  __atomic_store_n(&stage, kUsable, __ATOMIC_RELEASE);
  return true;
}

void note_finalize(void) { __atomic_store_n(&stage, kFinalised, __ATOMIC_RELEASE); }

static uint64_t* cache_row(Word handle) {
  return handle_cache[handle * UINT64_C(0x9E3779B97F4A7C15) >> (64 - kCacheRowBits)];
}

static bool recall(Word handle, struct Peers* peers) {
  const uint64_t* row = cache_row(handle);
  for (size_t way = 0; way < kCacheWays; ++way) {
    const uint64_t entry = __atomic_load_n(&row[way], __ATOMIC_ACQUIRE);
    if ((entry & kHandleMask) != handle) continue;
    *peers = (struct Peers){(int)(entry << 1 >> (kHandleBits + 1)) - 1, entry >> kInterBit};
    return true;
  }
  return false;
}

static void remember(Word handle, struct Peers peers) {
  if (handle > kHandleMask) return;
  uint64_t* row = cache_row(handle);
  size_t way = 0;
  while (way + 1 < kCacheWays && __atomic_load_n(&row[way], __ATOMIC_RELAXED) != 0) ++way;
  __atomic_store_n(
      &row[way],
      handle | (uint64_t)(peers.group + 1) << kHandleBits | (uint64_t)peers.is_inter << kInterBit,
      __ATOMIC_RELEASE);
}

void forget_handle(Word handle) {
  uint64_t* row = cache_row(handle);
  for (size_t way = 0; way < kCacheWays; ++way) {
    if ((__atomic_load_n(&row[way], __ATOMIC_RELAXED) & kHandleMask) == handle)
      __atomic_store_n(&row[way], 0, __ATOMIC_RELEASE);
  }
}

// Communicators with the same members share a group, so making and freeing them fills no table.
static int intern_group(const int* members, uint32_t size) {
  pthread_mutex_lock(&groups_mutex);
  const uint32_t count = table->header.group_count;
  uint32_t index = 1;
  for (; index < count; ++index) {
    const struct MpiGroup* known = &table->groups[index];
    if (known->size == size &&
        memcmp(&table->members[known->start], members, size * sizeof *members) == 0) {
      break;
    }
  }
  const bool has_room = count < kMpiGroups && size <= kMpiMembers - used_members;
  if (index == count && has_room) {
    memcpy(&table->members[used_members], members, size * sizeof *members);
    table->groups[index] = (struct MpiGroup){used_members, size};
    used_members += size;
    __atomic_store_n(&table->header.group_count, count + 1, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&groups_mutex);
  return index < count || has_room ? (int)index : kMpiNoGroup;
}

static int translate_group(Word group, int size) {
  int* ranks = calloc(2 * (size_t)size, sizeof *ranks);
  Word world = 0;
  int result = kMpiNoGroup;
  if (ranks != NULL && mpi.comm_group(mpi.world, &world) == kMpiSuccess) {
    int* members = ranks + size;
    for (int rank = 0; rank < size; ++rank) ranks[rank] = rank;
    if (mpi.group_translate_ranks(group, size, ranks, world, members) == kMpiSuccess) {
      const bool is_world = (uint32_t)size == table->header.world_size &&
                            memcmp(ranks, members, size * sizeof *ranks) == 0;
      result = is_world ? kMpiWorldGroup : intern_group(members, size);
    }
    mpi.group_free(&world);
  }
  free(ranks);
  return result;
}

__attribute__((cold, noinline)) static struct Peers ask_for_peers(Word communicator) {
  int is_inter = 0;
  int size = 0;
  Word group = 0;
  if (mpi.comm_test_inter(communicator, &is_inter) != kMpiSuccess ||
      (is_inter ? mpi.comm_remote_size : mpi.comm_size)(communicator, &size) != kMpiSuccess ||
      (is_inter ? mpi.comm_remote_group : mpi.comm_group)(communicator, &group) != kMpiSuccess) {
    return (struct Peers){kMpiNoGroup};
  }
  const struct Peers peers = {translate_group(group, size), is_inter};
  mpi.group_free(&group);
  return peers;
}

struct Peers peers_of(Word communicator) {
  if (communicator == mpi.world) return (struct Peers){kMpiWorldGroup};
  struct Peers peers = {kMpiNoGroup};
  // A question about a null handle would call an error handler that the program's call does not.
  if (communicator == 0 || communicator == mpi.null_communicator || recall(communicator, &peers))
    return peers;
  peers = ask_for_peers(communicator);
  remember(communicator, peers);
  return peers;
}

int world_rank(int group, int rank) {
  if (rank < 0) return rank == mpi.any_source ? kMpiAnyRank : kMpiNoRank;
  if (group == kMpiWorldGroup)
    return (uint32_t)rank < table->header.world_size ? rank : kMpiUnknownRank;
  if (group == kMpiNoGroup || (uint32_t)rank >= table->groups[group].size) return kMpiUnknownRank;
  // A process that was spawned or connected to has no rank in this COMM_WORLD.
  const int member = table->members[table->groups[group].start + rank];
  return member >= 0 ? member : kMpiUnknownRank;
}

int remembered_group(Word handle) {
  struct Peers peers = {kMpiNoGroup};
  recall(handle, &peers);
  return peers.group;
}

void remember_group(Word handle, int group) {
  forget_handle(handle);
  remember(handle, (struct Peers){group});
}
