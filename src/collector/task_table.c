#include "pysample/collector/task_table.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collector.h"

enum { kNameSlots = 1 << 16, kMaxProbes = 64, kMaxOpenTasks = 1 << 16 };
enum { kCountedNames = 256, kMaxCountProbes = 8 };

struct OpenTask {
  const char* name;
  uint64_t key;
  uint64_t number;
};

struct TaskCount {
  const char* name;
  uint64_t count;
};

static struct TaskTable* table;
static pthread_key_t slot_key;
static const char* names[kNameSlots];
static __thread struct TaskStack* own_stack;
static __thread struct TaskStack unseen_stack;  // For a thread that finds no slot.

const char* pysample_task_name(const char* text) {
  if (text == NULL) text = "";
  const size_t length = strnlen(text, kTaskTableNameBytes - 1);
  uint32_t hash = 2166136261U;  // FNV-1a.
  for (size_t at = 0; at < length; ++at) hash = (hash ^ (unsigned char)text[at]) * 16777619U;
  for (int probe = 0; probe < kMaxProbes; ++probe) {
    const char** slot = &names[(hash + probe) % kNameSlots];
    const char* known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (known == NULL) {
      char* copy = strndup(text, length);
      if (copy == NULL) break;
      if (__atomic_compare_exchange_n(slot, &known, copy, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return copy;
      free(copy);
    }
    if (strncmp(known, text, length) == 0 && known[length] == '\0') return known;
  }
  return "[too many task names]";
}

static void release_slot(void* stack) {
  ((struct TaskStack*)stack)->depth = 0;
  own_stack = &unseen_stack;
  // Another copy of this library may have freed the slot already, and a new thread may own it now.
  int32_t tid = (int32_t)syscall(SYS_gettid);
  __atomic_compare_exchange_n(&table->tids[(struct TaskStack*)stack - table->stacks], &tid, 0, 0,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

static void forget_counts(struct TaskStack* stack) {
  for (int index = 0; stack->counts != NULL && index < kCountedNames; ++index)
    stack->counts[index] = (struct TaskCount){0};
}

// Returns 0 for a name that finds no room.
static uint64_t count_task(struct TaskStack* stack, const char* name) {
  if (stack->counts == NULL) stack->counts = calloc(kCountedNames, sizeof *stack->counts);
  for (uintptr_t probe = 0; stack->counts != NULL && probe < kMaxCountProbes; ++probe) {
    struct TaskCount* entry = &stack->counts[((uintptr_t)name / 32 + probe) % kCountedNames];
    if (entry->name == NULL) entry->name = name;
    if (entry->name == name) return ++entry->count;
  }
  return 0;
}

static int find_slot(int32_t tid) {
  for (uint32_t index = 0; index < table->header.used; ++index) {
    if (table->tids[index] == tid) return (int)index;
  }
  for (uint32_t index = 0; index < kTaskTableThreads; ++index) {
    int32_t free_tid = 0;
    if (!__atomic_compare_exchange_n(&table->tids[index], &free_tid, tid, 0, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
      continue;
    table->stacks[index].depth = 0;
    forget_counts(&table->stacks[index]);
    uint32_t used = table->header.used;
    while (used <= index && !__atomic_compare_exchange_n(&table->header.used, &used, index + 1, 0,
                                                         __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    return (int)index;
  }
  return -1;
}

static struct TaskStack* stack_of_thread(void) {
  if (own_stack != NULL) return own_stack;
  const int slot = table != NULL ? find_slot((int32_t)syscall(SYS_gettid)) : -1;
  if (slot < 0) return own_stack = &unseen_stack;
  pthread_setspecific(slot_key, &table->stacks[slot]);
  return own_stack = &table->stacks[slot];
}

static int make_room(struct TaskStack* stack) {
  if (stack->depth < stack->room) return 1;
  if (stack == &unseen_stack || stack->room >= kMaxOpenTasks) return 0;
  const uint64_t room = stack->room == 0 ? 16 : 2 * stack->room;
  struct OpenTask* tasks = realloc(stack->tasks, room * sizeof *tasks);
  if (tasks == NULL) return 0;
  stack->tasks = tasks;
  stack->room = room;
  return 1;
}

static void place_task(struct TaskStack* stack, uint64_t depth, struct OpenTask task) {
  stack->tasks[depth] = task;
  if (depth >= kTaskTableDepth) return;
  stack->names[depth] = (uintptr_t)task.name;
  stack->numbers[depth] = task.number;
}

// The sampler may read between any two instructions, so the name is stored before the depth grows.
int begin_task(const char* name, uint64_t key) {
  struct TaskStack* stack = stack_of_thread();
  if (!make_room(stack)) return -1;
  const uint64_t depth = stack->depth;
  place_task(stack, depth, (struct OpenTask){name, key, count_task(stack, name)});
  __atomic_store_n(&stack->depth, depth + 1, __ATOMIC_RELEASE);
  return (int)depth;
}

int end_task(uint64_t key) {
  struct TaskStack* stack = stack_of_thread();
  const uint64_t depth = stack->depth;
  uint64_t after = depth;
  while (after > 0 && stack->tasks[after - 1].key != key) --after;
  if (after == 0) return -1;
  for (; after < depth; ++after) place_task(stack, after - 1, stack->tasks[after]);
  __atomic_store_n(&stack->depth, depth - 1, __ATOMIC_RELEASE);
  return (int)depth - 1;
}

int pysample_task_begin(const char* name) { return begin_task(name, (uintptr_t)name); }
int pysample_task_end(const char* name) { return end_task((uintptr_t)name); }

void set_paused(int is_paused) {
  if (table != NULL) table->header.is_paused = (uint32_t)is_paused;
}

static void keep_slot_after_fork(void) {
  if (own_stack == NULL || own_stack == &unseen_stack) return;
  table->tids[own_stack - table->stacks] = getpid();
  forget_counts(own_stack);
  for (int depth = 0; depth < kTaskTableDepth; ++depth) own_stack->numbers[depth] = 0;
}

// Without MAP_FIXED the address is only a hint, so an existing mapping there is not harmed. Unless
// that mapping is the task table of another copy of this library, tasks are then not recorded.
__attribute__((constructor)) static void open_table(void) {
  const int error = errno;
  void* const wanted = (void*)PYSAMPLE_TASK_TABLE_ADDRESS;
  void* const got =
      mmap(wanted, sizeof *table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (got == wanted) ((struct TaskTable*)got)->header.magic = PYSAMPLE_TASK_TABLE_MAGIC;
  if (got != wanted && got != MAP_FAILED) munmap(got, sizeof *table);
  uint64_t magic = 0;
  const struct iovec local = {&magic, sizeof magic};
  const struct iovec remote = {wanted, sizeof magic};
  if (got != wanted) process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  if ((got == wanted || magic == PYSAMPLE_TASK_TABLE_MAGIC) &&
      pthread_key_create(&slot_key, release_slot) == 0) {
    table = wanted;
    pthread_atfork(NULL, NULL, keep_slot_after_fork);
  }
  errno = error;
}
