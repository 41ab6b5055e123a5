// Where the MPI layer publishes each thread's current call and its counters for the sampler. The
// table is a file in memory, so that the sampler can read the last counts after the program has
// ended. Its address is fixed, so that the sampler finds it with one read.
#pragma once

#include <stdint.h>

#define PYSAMPLE_MPI_LAYER_NAME "libpysample_mpi.so"
#define PYSAMPLE_MPI_TABLE_ADDRESS UINT64_C(0x3F70C00000)
// Change the magic number whenever the layout changes.
#define PYSAMPLE_MPI_TABLE_MAGIC UINT64_C(0x3249504D73797031)

enum {
  kMpiThreads = 256,
  kMpiFunctions = 224,
  kMpiNameBytes = 40,
  kMpiLibraryBytes = 256,
  kMpiPeers = 32,  // Enough for the 26 neighbours of a cell in three dimensions.
  kMpiSizeClasses = 65,
  kMpiRanks = 1 << 18,
  kMpiGroups = 4096,
  kMpiMembers = 1 << 20,  // Of all groups together.
};

// Group 0 has the ranks of COMM_WORLD, in their order.
enum { kMpiWorldGroup = 0, kMpiNoGroup = -1 };
enum { kMpiNoRank = -1, kMpiAnyRank = -2, kMpiUnknownRank = -3 };
enum { kMpiNoTag = -1 };

// A thread's stamp is the number of its calls times kMpiStampStep, plus one of these.
enum {
  kMpiOutside = 0,
  kMpiEntering = 1,  // Of the call's fields, only `function` is valid.
  kMpiInside = 2,
  kMpiStampStep = 4,
};

enum {
  kMpiIsCollective = 1,
  kMpiFromAnySource = 2,
  kMpiNeedsOnlyOne = 4,  // The call ends as soon as one of its peers acts.
  kMpiHasUnknownPeers = 8,
  kMpiHasBytes = 16,
};

// All ranks are those of COMM_WORLD.
struct MpiCurrentCall {
  uint64_t stamp;
  uint64_t bytes;
  uint32_t function;
  uint32_t flags;
  int32_t group;
  int32_t root;
  int32_t tag;
  uint16_t source_count;
  uint16_t destination_count;
  int32_t sources[kMpiPeers];
  int32_t destinations[kMpiPeers];
} __attribute__((aligned(64)));

struct MpiCounter {
  uint64_t count;
  uint64_t bytes;
};

struct MpiPeerCounters {
  struct MpiCounter sent;
  struct MpiCounter received;
};

struct MpiCounters {
  struct MpiCounter functions[kMpiFunctions];
  // The messages sent, by the number of bits in their size.
  struct MpiCounter sizes[kMpiSizeClasses];
  struct MpiCounter collectives[kMpiGroups];  // The blocking ones that have been entered.
  struct MpiPeerCounters peers[kMpiRanks];
};

// A part of the table's `members`. It never changes once `group_count` includes it.
struct MpiGroup {
  uint32_t start;
  uint32_t size;
};

struct MpiTableHeader {
  uint64_t magic;
  int32_t descriptor;  // The file stays open, so that any pysample can open it too.
  int32_t pid;         // A forked child has its parent's table, and does not use it.
  uint32_t is_mpi_known;
  uint32_t is_incomplete;  // Some message or size could not be counted.
  uint32_t world_size;
  uint32_t group_count;
  uint32_t used_threads;  // All slots from this index on are free.
};

struct MpiTable {
  struct MpiTableHeader header;
  char library[kMpiLibraryBytes];  // The path of the MPI library.
  char names[kMpiFunctions][kMpiNameBytes];
  int32_t tids[kMpiThreads];  // 0 for a free slot.
  struct MpiCurrentCall calls[kMpiThreads];
  struct MpiGroup groups[kMpiGroups];
  int32_t members[kMpiMembers];
  // The thread in slot 0 has the first counters to itself, and so needs no atomic additions.
  struct MpiCounters counters[2];
};
