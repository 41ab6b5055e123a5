// Where the collector library keeps each thread's named tasks for the sampler to read. The address
// is fixed, so that finding it costs a sample nothing and several copies of the library share it.
#pragma once

#include <stdint.h>

#define PYSAMPLE_TASK_TABLE_ADDRESS UINT64_C(0x3F70790000)
// Change the magic number whenever the layout changes.
#define PYSAMPLE_TASK_TABLE_MAGIC UINT64_C(0x326472616F427970)

enum { kTaskTableThreads = 4096, kTaskTableDepth = 15, kTaskTableNameBytes = 256 };

struct TaskStack {
  uint64_t depth;  // May exceed kTaskTableDepth.
  // The outermost tasks' names, as addresses of strings that never change.
  uint64_t names[kTaskTableDepth];
  // For each of those: how many tasks of its name this thread had begun with it. 0 if not known.
  uint64_t numbers[kTaskTableDepth];
  // All open tasks, which only the collector reads. The next thread in this slot reuses the array.
  struct OpenTask* tasks;
  uint64_t room;
  struct TaskCount* counts;  // Likewise.
};

struct TaskTableHeader {
  uint64_t magic;
  uint32_t is_paused;
  uint32_t used;  // All slots from this index on are free.
};

struct TaskTable {
  struct TaskTableHeader header;
  int32_t tids[kTaskTableThreads];  // 0 for a free slot.
  struct TaskStack stacks[kTaskTableThreads];
};
