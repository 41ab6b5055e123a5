// Intel's ITT interface, as pyitt and ittapi call it through INTEL_LIBITTNOTIFY64.
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "collector.h"

struct Entry {
  const char* name;
  void** function;
  void* initialiser;
  void* fallback;
  int group;
};

struct Global {
  unsigned char magic[8];
  long versions_and_counters[6];
  pthread_mutex_t mutex;
  void* library;
  void* error_handler;
  void* path;
  struct Entry* entries;
};

struct Domain {
  int flags;
  const char* name;
  void* reserved[4];
};

struct Handle {
  const char* name;
  void* reserved[4];
};

struct Id {
  uint64_t parts[3];
};

enum { kSlots = 4096 };

// Caches one object for each interned name, since callers may ask for the same name repeatedly and
// never free the result.
static void* object_for(const char* name, void** slots, size_t size, size_t name_offset) {
  enum { kMallocAlignment = 16 };  // The low bits of an interned name's address do not vary.
  void** slot = &slots[(uintptr_t)name / kMallocAlignment % kSlots];
  char* object = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  if (object != NULL && memcmp(object + name_offset, (const void*)&name, sizeof name) == 0)
    return object;
  object = calloc(1, size);
  if (object == NULL) return NULL;
  memcpy(object + name_offset, (const void*)&name, sizeof name);
  if (name_offset != 0) ((struct Domain*)object)->flags = 1;
  __atomic_store_n(slot, object, __ATOMIC_RELEASE);
  return object;
}

static void* create_domain(const char* name) {
  static void* slots[kSlots];
  return object_for(pysample_task_name(name), slots, sizeof(struct Domain),
                    offsetof(struct Domain, name));
}

static void* create_handle(const char* name) {
  static void* slots[kSlots];
  return object_for(pysample_task_name(name), slots, sizeof(struct Handle), 0);
}

// A handle that was made before this library was loaded holds a string that is not interned.
static const char* name_of(const struct Handle* handle) {
  return pysample_task_name(handle != NULL ? handle->name : NULL);
}

static void begin(const void* domain, struct Id id, struct Id parent, const struct Handle* handle) {
  (void)domain, (void)id, (void)parent;
  begin_task(name_of(handle), kIttKey);
}

static void end(const void* domain) {
  (void)domain;
  end_task(kIttKey);
}

static uint64_t key_of(struct Id id) {
  const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
  return ((id.parts[0] * odd + id.parts[1]) * odd + id.parts[2]) * 8 + kOverlappingKey;
}

static void begin_overlapping(const void* domain, struct Id id, struct Id parent,
                              const struct Handle* handle) {
  (void)domain, (void)parent;
  begin_task(name_of(handle), key_of(id));
}

static void end_overlapping(const void* domain, struct Id id) {
  (void)domain;
  end_task(key_of(id));
}

static void pause_sampling(void) { set_paused(1); }
static void resume_sampling(void) { set_paused(0); }

// Each statically linked copy of ITT calls this function to fill its table of functions.
EXPORTED void __itt_api_init(struct Global* global, int groups) {
  (void)groups;
  const struct {
    const char* name;
    void* function;
  } ours[] = {{"__itt_domain_create", create_domain},
              {"__itt_string_handle_create", create_handle},
              {"__itt_task_begin", begin},
              {"__itt_task_end", end},
              {"__itt_task_begin_overlapped", begin_overlapping},
              {"__itt_task_end_overlapped", end_overlapping},
              {"__itt_pause", pause_sampling},
              {"__itt_resume", resume_sampling}};
  for (struct Entry* entry = global->entries; entry->name != NULL; ++entry) {
    *entry->function = entry->fallback;
    for (size_t index = 0; index < sizeof ours / sizeof *ours; ++index) {
      if (strcmp(entry->name, ours[index].name) == 0) *entry->function = ours[index].function;
    }
  }
}
