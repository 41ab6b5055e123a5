#pragma once

#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// Interns `text`: equal names give the same copy, which is never freed.
EXPORTED const char* pysample_task_name(const char* text);
// `name` must come from pysample_task_name.
EXPORTED int pysample_task_begin(const char* name);
EXPORTED int pysample_task_end(const char* name);

// Added to an aligned address or a hash, these keep each interface's keys apart.
enum { kIttKey = 1, kOverlappingKey = 2, kNvtxKey = 3 };

// Tasks need not end in order: the one that ends is the thread's newest with that key.
// Both return the task's depth, or -1.
int begin_task(const char* name, uint64_t key);
int end_task(uint64_t key);

void set_paused(int is_paused);
