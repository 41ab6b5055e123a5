#include "table.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../any_child.h"
#include "functions.h"
#include "pysample/collector/memory_file.h"

struct MpiTable* table;

static pthread_key_t slot_key;
static __thread struct Thread this_thread;
// A thread that has found no free slot is still counted, and publishes its calls to nobody.
static __thread struct MpiCurrentCall unseen_call;

static void forget_table(void) { table = NULL; }

static void use_no_slot(void) {
  this_thread = (struct Thread){&unseen_call, &table->counters[1], true};
}

static void free_slot(void* tid) {
  if (table == NULL) return;
  use_no_slot();
  __atomic_store_n((int32_t*)tid, 0, __ATOMIC_RELEASE);
}

bool create_table(const char* library_path) {
  static bool has_tried;
  if (has_tried) return table != NULL;
  has_tried = true;
  if (pthread_key_create(&slot_key, free_slot) != 0) return false;
  if (__register_atfork == NULL || __register_atfork(NULL, NULL, forget_table, NULL) != 0)
    return false;
  const int file = create_memory_file("pysample-mpi", sizeof *table);
  if (file < 0) return false;
  struct MpiTable* const wanted = (struct MpiTable*)PYSAMPLE_MPI_TABLE_ADDRESS;
  struct MpiTable* made = mmap(wanted, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (made != wanted) {
    if (made != MAP_FAILED) munmap(made, sizeof *made);
    close(file);
    return false;
  }

  made->header = (struct MpiTableHeader){.descriptor = file, .pid = getpid(), .group_count = 1};
  snprintf(made->library, sizeof made->library, "%s", library_path);
  for (size_t index = 0; index < kFunctionCount; ++index)
    snprintf(made->names[index], kMpiNameBytes, "%s", functions[index].name);
  table = made;
  return true;
}

__attribute__((cold, noinline)) static void take_slot(void) {
  use_no_slot();
  const int32_t tid = (int32_t)syscall(SYS_gettid);
  for (uint32_t slot = 0; slot < kMpiThreads; ++slot) {
    int32_t none = 0;
    if (!__atomic_compare_exchange_n(&table->tids[slot], &none, tid, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
      continue;
    }
    uint32_t* used = &table->header.used_threads;
    uint32_t seen = __atomic_load_n(used, __ATOMIC_RELAXED);
    while (seen <= slot && !__atomic_compare_exchange_n(used, &seen, slot + 1, false,
                                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    this_thread = (struct Thread){&table->calls[slot], &table->counters[slot != 0], slot != 0};
    pthread_setspecific(slot_key, &table->tids[slot]);
    return;
  }
}

struct Thread* own_thread(void) {
  if (this_thread.call == NULL) take_slot();
  return &this_thread;
}
