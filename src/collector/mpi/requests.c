// What is published and counted for the calls that start, complete or free requests.
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "pending.h"

// More requests than this get their copies and statuses from the heap, for the time of the call.
enum { kRequestsOnStack = 16 };

static size_t request_count(const struct Call* call) {
  const int count = has(call, kRequestCount) ? int_argument(call, kRequestCount) : 1;
  return count > 0 && argument(call, kRequests) != 0 ? (size_t)count : 0;
}

int pass_start(const struct Call* call) {
  const int result = proceed(call);
  if (result != kMpiSuccess || table == NULL) return result;
  for (size_t index = 0; index < request_count(call); ++index) {
    struct Pending pending;
    find_pending(argument(call, kRequests) + index * mpi.handle_bytes, 1, &pending);
    if (pending.handle == 0) continue;
    set_active(&pending, true);
    if (pending.is_collective || pending.destination != kMpiNoRank)
      count_bytes(call, pending.function, pending.bytes);
    count_sent(call, pending.destination, pending.bytes);
  }
  return result;
}

int pass_free_request(const struct Call* call) {
  struct Pending pending = {0};
  find_pending(argument(call, kRequests), request_count(call), &pending);
  if (pending.handle != 0) remove_pending(&pending);
  return proceed(call);
}

static void publish_requests(const struct Call* call, const struct Pending* requests,
                             size_t count) {
  struct MpiCurrentCall* published = call->published;
  const struct Pending* first = NULL;
  bool has_collective = false;
  bool has_one_tag = true;
  bool has_one_group = true;
  bool has_one_kind = true;
  for (const struct Pending* request = requests; request < requests + count; ++request) {
    if (!request->is_active) continue;
    if (first == NULL) first = request;
    has_collective = has_collective || request->is_collective;
    has_one_tag = has_one_tag && request->tag == first->tag;
    has_one_group = has_one_group && request->group == first->group && !request->is_inter;
    has_one_kind = has_one_kind && request->is_collective == first->is_collective;
    publish_source(call, request->source);
    publish_destination(call, request->destination);
    published->bytes += request->bytes;
  }
  if (first == NULL) {
    published->flags |= kMpiHasUnknownPeers;
    return;
  }
  published->flags |= kMpiHasBytes;
  if (has_one_tag) published->tag = first->tag;
  if (has_one_group) published->group = first->group;
  if (has_collective) published->flags |= has_one_kind ? kMpiIsCollective : kMpiHasUnknownPeers;
  if (has(call, kDoneIndex) || has(call, kDoneCount)) published->flags |= kMpiNeedsOnlyOne;
}

static void count_arrival(const struct Call* call, const struct Pending* request,
                          const char* status) {
  // MPICH leaves the status of MPI_Isendrecv as it was. The call's bytes are those that it sends,
  // so only its source is needed.
  if (request->destination != kMpiNoRank && !mpi.fills_status_of_exchange) {
    if (request->source == kMpiAnyRank) mark_incomplete();
    return count_received(call, request->source, 0);
  }
  // A cancelled receive has no source.
  const int source = world_rank(request->group, source_in_status(status));
  if (source == kMpiNoRank || source == kMpiAnyRank) return;
  const uint64_t bytes = bytes_in_status(status);
  if (request->counts_received_bytes) count_bytes(call, request->function, bytes);
  count_received(call, source, bytes);
}

static void complete(const struct Call* call, const struct Pending* request, const char* status) {
  if (!request->is_active) return;
  if (request->source != kMpiNoRank) count_arrival(call, request, status);
  if (request->is_persistent) {
    set_active(request, false);
  } else {
    remove_pending(request);
  }
}

// The statuses are in the order of the requests that are done.
static void complete_those_done(const struct Call* call, const struct Pending* requests,
                                size_t count, const char* statuses) {
  const int* indices = NULL;
  int done = (int)count;
  if (has(call, kDoneIndex)) {
    indices = (const int*)argument(call, kDoneIndex);
    done = 1;
  } else if (has(call, kDoneCount)) {
    indices = (const int*)argument(call, kDoneIndices);
    done = *(const int*)argument(call, kDoneCount);
  }
  // The index and the count are negative if no request was active.
  for (int place = 0; place < done; ++place) {
    const int index = indices != NULL ? indices[place] : place;
    if (index >= 0 && (size_t)index < count)
      complete(call, &requests[index], statuses + place * mpi.status_bytes);
  }
}

// Open MPI 4 raises the error of a persistent request only in a program that ignores the statuses.
// Such a program must still get that error, and its handler a call, when the layer has asked for
// them.
static int raise_error_in_statuses(const struct Pending* requests, const char* statuses,
                                   size_t count) {
  for (size_t index = 0; mpi.error_in_status != 0 && index < count; ++index) {
    int error = 0;
    memcpy(&error, statuses + index * mpi.status_bytes + mpi.error_in_status, sizeof error);
    if (error == kMpiSuccess) continue;
    const Word communicator = requests[index].communicator;
    mpi.comm_call_errhandler(communicator != 0 ? communicator : mpi.world, error);
    return mpi.error_in_status_code;
  }
  return kMpiSuccess;
}

// `requests` and `own_statuses` have room for all the call's requests.
static int complete_requests(const struct Call* call, size_t count, struct Pending* requests,
                             void* own_statuses) {
  find_pending(argument(call, kRequests), count, requests);
  publish_requests(call, requests, count);
  memset(own_statuses, 0, count * mpi.status_bytes);
  const char* statuses = use_statuses(call, own_statuses);

  int result = proceed(call);
  if (result == kMpiSuccess && statuses == own_statuses && call->index == kFunctionWaitall)
    result = raise_error_in_statuses(requests, statuses, count);
  if (table == NULL) return result;
  if (result != kMpiSuccess) {
    mark_incomplete();
  } else if (has_found(call)) {
    complete_those_done(call, requests, count, statuses);
  }
  return result;
}

int pass_completion(const struct Call* call) {
  const size_t count = request_count(call);
  if (count == 0) return proceed(call);
  if (count <= kRequestsOnStack) {
    struct Pending requests[kRequestsOnStack];
    uint64_t statuses[kRequestsOnStack][kLargestStatusBytes / sizeof(uint64_t)];
    return complete_requests(call, count, requests, statuses);
  }
  struct Pending* requests = malloc(count * (sizeof *requests + kLargestStatusBytes));
  if (requests == NULL) {
    mark_incomplete();
    return proceed(call);
  }
  const int result = complete_requests(call, count, requests, requests + count);
  free(requests);
  return result;
}
