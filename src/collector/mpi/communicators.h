// Which ranks of COMM_WORLD a communicator, a file or a window stands for.
#pragma once

#include "library.h"

// Whether MPI may be asked about handles: it has been initialised, and is not being finalised.
bool is_mpi_usable(void);
void note_finalize(void);

struct Peers {
  int group;  // An index in the table, or kMpiNoGroup. Of an intercommunicator: the remote group.
  bool is_inter;
};

struct Peers peers_of(Word communicator);
// kMpiNoRank for PROC_NULL, kMpiAnyRank for ANY_SOURCE, and otherwise a rank or kMpiUnknownRank.
int world_rank(int group, int rank);

// A file or a window has the group of the communicator that it was made with.
int remembered_group(Word handle);
void remember_group(Word handle, int group);
// MPI uses a handle again once it has been freed.
void forget_handle(Word handle);
