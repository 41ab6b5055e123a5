// The layer's side of the table that the sampler reads.
#pragma once

#include <stdbool.h>

#include "pysample/collector/mpi_table.h"

// Null until an MPI library has been loaded, and in a forked child.
extern struct MpiTable* table;

// Does nothing if the table exists. False if it cannot be made.
bool create_table(const char* library_path);

struct Thread {
  struct MpiCurrentCall* call;  // Null before the thread's first call.
  struct MpiCounters* counters;
  bool shares_counters;
};

// The table must exist.
struct Thread* own_thread(void);

static inline void add_to(const struct Thread* thread, struct MpiCounter* counter, uint64_t count,
                          uint64_t bytes) {
  if (thread->shares_counters) {
    __atomic_fetch_add(&counter->count, count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&counter->bytes, bytes, __ATOMIC_RELAXED);
  } else {
    __atomic_store_n(&counter->count, counter->count + count, __ATOMIC_RELAXED);
    __atomic_store_n(&counter->bytes, counter->bytes + bytes, __ATOMIC_RELAXED);
  }
}

static inline void mark_incomplete(void) {
  __atomic_store_n(&table->header.is_incomplete, 1, __ATOMIC_RELAXED);
}
