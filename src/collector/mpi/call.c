#include "call.h"

#include <string.h>

static int call_next(const struct Call* call) {
  const Word* a = call->arguments;
  // A freed handle is forgotten after the call, because the call's callbacks may still use it. A
  // new one is forgotten too, since its last owner may have been freed unseen, as from Fortran.
  const bool frees = has(call, kFreedCommunicator) && argument(call, kFreedCommunicator) != 0;
  const Word freed = frees ? handle_in(argument(call, kFreedCommunicator), 0) : 0;
  if (frees) forget_handle(freed);
  const int result = call->binding->next[call->has_large_counts](
      a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
  if (frees) forget_handle(freed);
  if (result == kMpiSuccess && has(call, kNewCommunicator))
    forget_handle(handle_in(argument(call, kNewCommunicator), 0));
  return result;
}

static void set_stage(struct MpiCurrentCall* published, uint64_t stage) {
  __atomic_store_n(&published->stamp, published->stamp / kMpiStampStep * kMpiStampStep + stage,
                   __ATOMIC_RELEASE);
}

int proceed(const struct Call* call) {
  set_stage(call->published, kMpiInside);
  return call_next(call);
}

static void publish_peer(struct MpiCurrentCall* published, int32_t* peers, uint16_t* count,
                         int rank) {
  if (rank == kMpiNoRank) return;
  for (size_t index = 0; index < *count; ++index) {
    if (peers[index] == rank) return;
  }
  if (rank == kMpiAnyRank) {
    published->flags |= kMpiFromAnySource;
  } else if (rank == kMpiUnknownRank || *count == kMpiPeers) {
    published->flags |= kMpiHasUnknownPeers;
  } else {
    peers[(*count)++] = rank;
  }
}

void publish_source(const struct Call* call, int rank) {
  publish_peer(call->published, call->published->sources, &call->published->source_count, rank);
}

void publish_destination(const struct Call* call, int rank) {
  struct MpiCurrentCall* published = call->published;
  publish_peer(published, published->destinations, &published->destination_count, rank);
}

const char* use_statuses(const struct Call* call, void* own) {
  Word* statuses = &call->arguments[place_of(call, kStatus) - 1];
  if (*statuses == mpi.no_status) *statuses = (Word)own;
  return (const char*)*statuses;
}

uint64_t bytes_in_status(const char* status) {
  int64_t bytes = 0;
  if (mpi.size_in_status != 0) {
    memcpy(&bytes, status + mpi.size_in_status, sizeof bytes);
  } else if (mpi.get_elements(status, mpi.byte_type, &bytes) != kMpiSuccess) {
    return 0;
  }
  return bytes > 0 ? bytes : 0;
}

int source_in_status(const char* status) {
  int source = 0;
  memcpy(&source, status + mpi.source_in_status, sizeof source);
  return source;
}

void count_bytes(const struct Call* call, enum FunctionIndex function, uint64_t bytes) {
  add_to(call->thread, &call->thread->counters->functions[function], 0, bytes);
}

void count_sent(const struct Call* call, int destination, uint64_t bytes) {
  if (destination == kMpiNoRank) return;
  struct MpiCounters* counters = call->thread->counters;
  add_to(call->thread, &counters->sizes[bytes == 0 ? 0 : 64 - __builtin_clzll(bytes)], 1, bytes);
  if (destination < 0 || destination >= kMpiRanks) return mark_incomplete();
  add_to(call->thread, &counters->peers[destination].sent, 1, bytes);
}

void count_received(const struct Call* call, int source, uint64_t bytes) {
  if (source >= 0 && source < kMpiRanks)
    add_to(call->thread, &call->thread->counters->peers[source].received, 1, bytes);
}

static int dispatch(const struct Call* call) {
  const enum Operation operation = functions[call->index].operation;
  if (call->index == kFunctionInit || call->index == kFunctionInit_thread) return proceed(call);
  if (!is_mpi_usable()) {
    mark_incomplete();
    return call_next(call);
  }
  switch (operation) {
    case kExchange:
    case kPrepare:
      return pass_exchange(call);
    case kProbe:
      return pass_probe(call);
    case kFinalize:
      note_finalize();
      return pass_collective(call);
    case kCollective:
      return pass_collective(call);
    case kStart:
      return pass_start(call);
    case kComplete:
      return pass_completion(call);
    case kFreeRequest:
      return pass_free_request(call);
    case kPlain:
      break;
  }
  return pass_plain(call);
}

int intercept(enum FunctionIndex index, bool has_large_counts, Word* arguments) {
  struct Call call = {index, has_large_counts, &bindings[index], arguments};
  if (table == NULL) return call_next(&call);
  call.thread = own_thread();
  // What MPI itself or a callback calls is part of the outer call.
  if (call.thread->call->stamp % kMpiStampStep != kMpiOutside) return call_next(&call);

  struct MpiCurrentCall* const published = call.published = call.thread->call;
  published->function = index;
  __atomic_store_n(&published->stamp, published->stamp + kMpiStampStep + kMpiEntering,
                   __ATOMIC_RELEASE);
  published->bytes = published->flags = published->source_count = published->destination_count = 0;
  published->group = kMpiNoGroup;
  published->root = kMpiNoRank;
  published->tag = kMpiNoTag;
  add_to(call.thread, &call.thread->counters->functions[index], 1, 0);
  const int result = dispatch(&call);
  // A callback may have forked, and the child must not write to its parent's table.
  if (table != NULL) set_stage(published, kMpiOutside);
  return result;
}
