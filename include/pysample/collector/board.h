// Where the collector library keeps each thread's named tasks for the sampler to read. The address
// is fixed, so that finding it costs a sample nothing and several copies of the library share it.
#pragma once

#include <stdint.h>

#define PYSAMPLE_BOARD_ADDRESS UINT64_C(0x3F70790000)
// A change of layout needs another one.
#define PYSAMPLE_BOARD_MAGIC UINT64_C(0x316472616F427970)

enum { kBoardThreads = 4096, kBoardDepth = 15, kBoardNameBytes = 256 };

struct BoardStack {
  uint64_t depth;               // May exceed kBoardDepth.
  uint64_t names[kBoardDepth];  // The outermost; the addresses of strings that never change.
  // All of them, for the collector alone. The next thread in this place inherits the room.
  struct OpenTask* tasks;
  uint64_t room;
};

struct BoardHeader {
  uint64_t magic;
  uint32_t is_paused;
  uint32_t used;  // No thread has a place from this one on.
};

struct Board {
  struct BoardHeader header;
  int32_t tids[kBoardThreads];  // 0 for a free place.
  struct BoardStack stacks[kBoardThreads];
};
