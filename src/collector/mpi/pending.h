// What the layer remembers of a request, or of a matched message, until it is completed.
#pragma once

#include "functions.h"
#include "pysample/collector/mpi_table.h"

struct Pending {
  Word handle;        // 0 for none.
  Word communicator;  // 0 for none.
  uint64_t bytes;
  // Another thread may be given the same handle before this one's completion has been noted.
  uint32_t serial;
  int32_t source, destination;  // Results of world_rank.
  int32_t tag;
  int16_t group;
  uint8_t function;
  bool is_inter : 1;  // Then `group` is only the remote half of the communicator.
  bool is_collective : 1;
  bool is_persistent : 1;
  bool is_active : 1;
  bool counts_received_bytes : 1;
};

// A request of the function without peers, group or tag.
struct Pending new_pending(enum FunctionIndex function);
void add_pending(Word handle, struct Pending pending);
// Fills `found` with a copy of the entry for each handle of the array.
void find_pending(Word handles, size_t count, struct Pending* found);
// These two do nothing if the handle has been used again since `found` was copied.
void set_active(const struct Pending* found, bool is_active);
void remove_pending(const struct Pending* found);
