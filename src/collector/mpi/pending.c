#include "pending.h"

#include <pthread.h>

#include "table.h"

// A handle lies in one of the entries of its row. Only rows that are used take memory, and at most
// 5 MiB.
enum { kPendingRowBits = 12, kPendingWays = 32 };

struct PendingRow {
  uint32_t used;
  struct Pending entries[kPendingWays];
};

static struct PendingRow pending_rows[1 << kPendingRowBits];
static uint32_t last_serial;
static pthread_mutex_t pending_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct PendingRow* row_of(Word handle) {
  return &pending_rows[handle * UINT64_C(0x9E3779B97F4A7C15) >> (64 - kPendingRowBits)];
}

static struct Pending* entry_of(Word handle) {
  struct PendingRow* row = row_of(handle);
  for (size_t way = 0; way < row->used; ++way) {
    if (row->entries[way].handle == handle) return &row->entries[way];
  }
  return NULL;
}

struct Pending new_pending(enum FunctionIndex function) {
  const bool is_persistent = bindings[function].is_persistent;
  return (struct Pending){.source = kMpiNoRank,
                          .destination = kMpiNoRank,
                          .tag = kMpiNoTag,
                          .group = kMpiNoGroup,
                          .function = function,
                          .is_persistent = is_persistent,
                          .is_active = !is_persistent};
}

void add_pending(Word handle, struct Pending pending) {
  pthread_mutex_lock(&pending_mutex);
  struct Pending* entry = entry_of(handle);
  struct PendingRow* row = row_of(handle);
  // MPI gives one shared handle to all sends that are complete at once. They wait for nobody.
  if (entry != NULL && !pending.is_persistent) pending.destination = kMpiNoRank;
  if (entry == NULL && row->used < kPendingWays) entry = &row->entries[row->used++];
  if (entry == NULL) {
    mark_incomplete();
  } else {
    pending.handle = handle;
    pending.serial = ++last_serial;
    *entry = pending;
  }
  pthread_mutex_unlock(&pending_mutex);
}

void find_pending(Word handles, size_t count, struct Pending* found) {
  pthread_mutex_lock(&pending_mutex);
  for (size_t index = 0; index < count; ++index) {
    const struct Pending* entry = entry_of(handle_in(handles, index));
    found[index] = entry != NULL ? *entry : (struct Pending){0};
  }
  pthread_mutex_unlock(&pending_mutex);
}

void set_active(const struct Pending* found, bool is_active) {
  pthread_mutex_lock(&pending_mutex);
  struct Pending* entry = entry_of(found->handle);
  if (entry != NULL && entry->serial == found->serial) entry->is_active = is_active;
  pthread_mutex_unlock(&pending_mutex);
}

void remove_pending(const struct Pending* found) {
  pthread_mutex_lock(&pending_mutex);
  struct Pending* entry = entry_of(found->handle);
  struct PendingRow* row = row_of(found->handle);
  if (entry != NULL && entry->serial == found->serial) *entry = row->entries[--row->used];
  pthread_mutex_unlock(&pending_mutex);
}
