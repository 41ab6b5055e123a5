// Which ranks of COMM_WORLD a communicator or a file stands for.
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

int group_of_file(Word file);
void remember_file(Word file, int group);
// MPI uses a handle again once it has been freed.
void forget_handle(Word handle);
