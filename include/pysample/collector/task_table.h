// Where the collector library keeps each thread's named tasks for the sampler to read. The address
// is fixed, so that finding it costs a sample nothing and several copies of the library share it.
#pragma once

#include <stdint.h>

#define PYSAMPLE_TASK_TABLE_ADDRESS UINT64_C(0x3F70790000)
// A change of layout needs another one.
#define PYSAMPLE_TASK_TABLE_MAGIC UINT64_C(0x316472616F427970)

enum { kTaskTableThreads = 4096, kTaskTableDepth = 15, kTaskTableNameBytes = 256 };

struct TaskStack {
  uint64_t depth;                   // May exceed kTaskTableDepth.
  uint64_t names[kTaskTableDepth];  // The outermost; the addresses of strings that never change.
  // All of them, for the collector alone. The next thread in this place inherits the room.
  struct OpenTask* tasks;
  uint64_t room;
};

struct TaskTableHeader {
  uint64_t magic;
  uint32_t is_paused;
  uint32_t used;  // No thread has a place from this one on.
};

struct TaskTable {
  struct TaskTableHeader header;
  int32_t tids[kTaskTableThreads];  // 0 for a free place.
  struct TaskStack stacks[kTaskTableThreads];
};
