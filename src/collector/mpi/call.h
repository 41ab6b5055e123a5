// One call of an MPI function on its way through the layer.
#pragma once

#include <stddef.h>

#include "communicators.h"
#include "functions.h"
#include "table.h"

struct Call {
  enum FunctionIndex index;
  bool has_large_counts;
  const struct Binding* binding;
  Word* arguments;
  struct Thread* thread;
  struct MpiCurrentCall* published;
};

int intercept(enum FunctionIndex index, bool has_large_counts, Word* arguments);

// The argument's index plus 1, or 0. Where the compiler knows the function, it knows this too.
static inline size_t place_of(const struct Call* call, enum Letter letter) {
  const char* letters = functions[call->index].letters;
  if (!__builtin_constant_p(call->index)) return call->binding->places[letter];
  const char* found = __builtin_strchr(letters, letter);
  return found != NULL ? (size_t)(found - letters) + 1 : 0;
}
static inline bool has(const struct Call* call, enum Letter letter) {
  return place_of(call, letter) != 0;
}
static inline Word argument(const struct Call* call, enum Letter letter) {
  return call->arguments[place_of(call, letter) - 1];
}
static inline int int_argument(const struct Call* call, enum Letter letter) {
  return (int)argument(call, letter);
}
// Whether a function that may find nothing, such as MPI_Test, has found something.
static inline bool has_found(const struct Call* call) {
  return !has(call, kFlag) || *(const int*)argument(call, kFlag) != 0;
}

// The ranks are results of world_rank.
void publish_source(const struct Call* call, int rank);
void publish_destination(const struct Call* call, int rank);
// Shows the published fields to the sampler, and makes the real call.
int proceed(const struct Call* call);

// Gives the call `own` for its statuses if the program ignores them. Returns the ones in use.
const char* use_statuses(const struct Call* call, void* own);
uint64_t bytes_in_status(const char* status);
int source_in_status(const char* status);

void count_bytes(const struct Call* call, enum FunctionIndex function, uint64_t bytes);
void count_sent(const struct Call* call, int destination, uint64_t bytes);
void count_received(const struct Call* call, int source, uint64_t bytes);

// This rank's share of the call's data.
uint64_t bytes_of(const struct Call* call);

// One for each operation, or for a few.
int pass_plain(const struct Call* call);
int pass_exchange(const struct Call* call);
int pass_probe(const struct Call* call);
int pass_collective(const struct Call* call);
int pass_start(const struct Call* call);
int pass_completion(const struct Call* call);
int pass_free_request(const struct Call* call);
