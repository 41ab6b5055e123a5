// What the layer needs to know of the MPI library, in place of mpi.h.
#pragma once

#include "loaded_objects.h"

// Every argument of an MPI function fits in a register. An int is only its lower half.
typedef uintptr_t Word;

enum { kMpiSuccess = 0, kLargestStatusBytes = 32 };

struct Library {
  size_t handle_bytes;  // Files are pointers in every MPI.
  size_t status_bytes;
  size_t source_in_status;  // In bytes.
  size_t size_in_status;    // Where a status has its 64-bit count of bytes. 0 if MPI must be asked.
  // Set only for an MPI whose Waitall can leave an error in a status without returning one.
  size_t error_in_status;
  int error_in_status_code;
  bool fills_status_of_exchange;
  Word world, null_communicator, null_type, byte_type;
  Word in_place, no_status;
  int any_source, no_process;
  int cartesian, graph, distributed_graph;

  // These are all local: none of them communicates.
  int (*initialized)(int*);
  int (*finalized)(int*);
  int (*comm_size)(Word, int*);
  int (*comm_rank)(Word, int*);
  int (*comm_test_inter)(Word, int*);
  int (*comm_remote_size)(Word, int*);
  int (*comm_call_errhandler)(Word, int);
  int (*comm_group)(Word, Word*);
  int (*comm_remote_group)(Word, Word*);
  int (*group_translate_ranks)(Word, int, const int*, Word, int*);
  int (*group_free)(Word*);
  int (*type_size)(Word, int64_t*);
  int (*get_elements)(const void*, Word, int64_t*);
  int (*topo_test)(Word, int*);
  int (*cartdim_get)(Word, int*);
  int (*graph_neighbors_count)(Word, int, int*);
  int (*dist_graph_neighbors_count)(Word, int*, int*, int*);
};

extern struct Library mpi;

// Fills in `mpi`, and returns false if the library is of no family that the layer knows.
bool recognise_library(const struct Object* library);

bool is_predefined_type(Word type);

static inline Word as_handle(Word argument) {
  return mpi.handle_bytes == sizeof(uint32_t) ? (uint32_t)argument : argument;
}

static inline Word handle_in(Word array, size_t index) {
  return mpi.handle_bytes == sizeof(uint32_t) ? ((const uint32_t*)array)[index]
                                              : ((const Word*)array)[index];
}
