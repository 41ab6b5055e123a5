#pragma once

#define EXPORTED __attribute__((visibility("default")))

// A copy that lives for ever, and is the same for equal names.
EXPORTED const char* pysample_task_name(const char* text);
// These take such a copy, and return the task's depth. Without a name, the innermost task ends.
EXPORTED int pysample_task_begin(const char* name);
EXPORTED int pysample_task_end(const char* name);

void set_paused(int is_paused);
