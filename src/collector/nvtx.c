// NVIDIA's NVTX ranges, through NVTX_INJECTION64_PATH.
#include <stddef.h>
#include <stdint.h>

#include "collector.h"

enum { kCallbackTable = 1, kCoreModule = 1, kDomainModule = 5 };
enum { kAsciiMessage = 1, kRegisteredMessage = 3 };
// NVTX's callback ids, which index the function tables of the core and domain modules.
enum { kRangePushEx = 8, kRangePushA = 9, kRangePushW = 10, kRangePop = 11 };
enum {
  kDomainRangePushEx = 4,
  kDomainRangePop = 5,
  kDomainRegisterStringA = 10,
  kDomainCreateA = 12
};

struct Attributes {
  uint16_t version, size;
  uint32_t category;
  int32_t colour_type;
  uint32_t colour;
  int32_t payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const char* message;
};

struct Callbacks {
  size_t size;
  int (*get_table)(int module, void**** table, unsigned* count);
};

static const char* name_of(const struct Attributes* range) {
  if (range != NULL && range->message_type == kRegisteredMessage && range->message != NULL)
    return range->message;
  return pysample_task_name(range != NULL && range->message_type == kAsciiMessage ? range->message
                                                                                  : "[unnamed]");
}

static int push_in_domain(const void* domain, const struct Attributes* range) {
  return begin_task(name_of(range), (uintptr_t)domain + kNvtxKey);
}

static int pop_in_domain(const void* domain) { return end_task((uintptr_t)domain + kNvtxKey); }

static int push(const struct Attributes* range) { return push_in_domain(NULL, range); }
static int push_text(const char* text) { return begin_task(pysample_task_name(text), kNvtxKey); }
static int pop(void) { return pop_in_domain(NULL); }

// A wide-character name is dropped, but the range is still pushed so that its pop has a match.
static int push_wide_text(const void* text) {
  (void)text;
  return push(NULL);
}

static const char* register_text(const void* domain, const char* text) {
  (void)domain;
  return pysample_task_name(text);
}

static void install(const struct Callbacks* callbacks, int module, unsigned index, void* function) {
  void*** table = NULL;
  unsigned count = 0;
  if (callbacks->get_table(module, &table, &count) != 0 && index < count && table[index] != NULL)
    *table[index] = function;
}

EXPORTED int InitializeInjectionNvtx2(const void* (*get_export_table)(uint32_t id)) {
  const struct Callbacks* callbacks = get_export_table(kCallbackTable);
  if (callbacks == NULL) return 0;
  install(callbacks, kCoreModule, kRangePushEx, push);
  install(callbacks, kCoreModule, kRangePushA, push_text);
  install(callbacks, kCoreModule, kRangePushW, push_wide_text);
  install(callbacks, kCoreModule, kRangePop, pop);
  install(callbacks, kDomainModule, kDomainRangePushEx, push_in_domain);
  install(callbacks, kDomainModule, kDomainRangePop, pop_in_domain);
  install(callbacks, kDomainModule, kDomainRegisterStringA, register_text);
  install(callbacks, kDomainModule, kDomainCreateA, pysample_task_name);
  return 1;
}
