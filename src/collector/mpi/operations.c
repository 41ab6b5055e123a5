// What is published and counted for the calls that begin a transfer.
#include "call.h"
#include "pending.h"

static uint64_t publish_bytes(const struct Call* call) {
  if (functions[call->index].size_rule != kNoData) call->published->flags |= kMpiHasBytes;
  return call->published->bytes = bytes_of(call);
}

static void add_request(const struct Call* call, struct Pending pending) {
  add_pending(handle_in(argument(call, kNewRequest), 0), pending);
}

// For calls whose bytes go to no one rank. A read from a file may be short, which its status tells.
static int pass_data(const struct Call* call, struct Pending pending) {
  uint64_t own_status[kLargestStatusBytes / sizeof(uint64_t)] = {0};
  const char* status = has(call, kStatus) ? use_statuses(call, own_status) : NULL;
  pending.bytes = publish_bytes(call);
  const int result = proceed(call);
  if (result != kMpiSuccess || table == NULL) return result;
  // Some MPIs leave the status as it was if there is nothing to read.
  if (status != NULL && pending.bytes > 0) pending.bytes = bytes_in_status(status);
  if (!pending.is_persistent) count_bytes(call, call->index, pending.bytes);
  if (has(call, kNewRequest)) add_request(call, pending);
  return result;
}

int pass_plain(const struct Call* call) { return pass_data(call, new_pending(call->index)); }

static int take_group(Word handle) {
  const int group = remembered_group(handle);
  forget_handle(handle);
  return group;
}

static int group_without_communicator(const struct Call* call) {
  if (has(call, kFile)) return remembered_group(argument(call, kFile));
  if (has(call, kWindow)) return remembered_group(as_handle(argument(call, kWindow)));
  if (has(call, kClosedFile)) {
    const Word* file = (const Word*)argument(call, kClosedFile);
    return file != NULL ? take_group(*file) : kMpiNoGroup;
  }
  if (has(call, kFreedWindow)) {
    const Word window = argument(call, kFreedWindow);
    return window != 0 ? take_group(handle_in(window, 0)) : kMpiNoGroup;
  }
  return kMpiWorldGroup;
}

int pass_collective(const struct Call* call) {
  const struct Peers peers = has(call, kCommunicator)
                                 ? peers_of(as_handle(argument(call, kCommunicator)))
                                 : (struct Peers){group_without_communicator(call)};
  struct Pending pending = new_pending(call->index);
  pending.is_collective = true;
  if (has(call, kCommunicator)) pending.communicator = as_handle(argument(call, kCommunicator));
  // A collective on an intercommunicator involves both its groups.
  pending.group = (int16_t)(peers.is_inter ? kMpiNoGroup : peers.group);
  if (!has(call, kNewRequest)) {
    struct MpiCurrentCall* published = call->published;
    published->flags |= kMpiIsCollective;
    published->group = pending.group;
    if (has(call, kRoot)) published->root = world_rank(pending.group, int_argument(call, kRoot));
    if (pending.group != kMpiNoGroup)
      add_to(call->thread, &call->thread->counters->collectives[pending.group], 1, 0);
  }
  const int result = pass_data(call, pending);
  if (result == kMpiSuccess && has(call, kNewFile))
    remember_group(*(const Word*)argument(call, kNewFile), pending.group);
  if (result == kMpiSuccess && has(call, kNewWindow))
    remember_group(handle_in(argument(call, kNewWindow), 0), pending.group);
  return result;
}

// Adds the peers and the tag of a send, a receive or a probe. It fills the caller's struct in
// place, since copying one whose fields have just been written stalls the processor.
static void read_envelope(const struct Call* call, struct Pending* pending) {
  pending->communicator = as_handle(argument(call, kCommunicator));
  const struct Peers peers = peers_of(pending->communicator);
  pending->group = (int16_t)peers.group;
  pending->is_inter = peers.is_inter;
  if (has(call, kDestination)) {
    pending->destination = world_rank(peers.group, int_argument(call, kDestination));
    pending->tag = int_argument(call, kSendTag);
  }
  if (has(call, kSource)) {
    pending->source = world_rank(peers.group, int_argument(call, kSource));
    if (pending->source != kMpiNoRank) pending->tag = int_argument(call, kReceiveTag);
  }
  if (pending->tag < 0) pending->tag = kMpiNoTag;
}

// MPI_Mrecv has no envelope but that of the probe which has matched its message.
static struct Pending take_matched_envelope(const struct Call* call) {
  struct Pending matched = {0};
  if (argument(call, kMessage) != 0) find_pending(argument(call, kMessage), 1, &matched);
  if (matched.handle == 0) return new_pending(call->index);
  remove_pending(&matched);
  matched.function = call->index;
  return matched;
}

static void publish_envelope(const struct Call* call, const struct Pending* pending) {
  call->published->group = pending->is_inter ? kMpiNoGroup : pending->group;
  call->published->tag = pending->tag;
  publish_source(call, pending->source);
  publish_destination(call, pending->destination);
}

int pass_exchange(const struct Call* call) {
  struct Pending pending = new_pending(call->index);
  if (has(call, kMessage)) {
    pending = take_matched_envelope(call);
  } else {
    read_envelope(call, &pending);
  }
  // A call that both sends and receives counts the bytes that it sends.
  pending.counts_received_bytes = !has(call, kDestination);
  publish_envelope(call, &pending);
  pending.bytes = publish_bytes(call);
  uint64_t own_status[kLargestStatusBytes / sizeof(uint64_t)] = {0};
  const char* status = has(call, kStatus) ? use_statuses(call, own_status) : NULL;

  const int result = proceed(call);
  if (result != kMpiSuccess || table == NULL) return result;
  if (!pending.is_persistent && pending.destination != kMpiNoRank) {
    count_bytes(call, call->index, pending.bytes);
    count_sent(call, pending.destination, pending.bytes);
  }
  if (status != NULL && pending.source != kMpiNoRank) {
    const uint64_t bytes = bytes_in_status(status);
    if (pending.counts_received_bytes) count_bytes(call, call->index, bytes);
    count_received(call, world_rank(pending.group, source_in_status(status)), bytes);
  }
  if (has(call, kNewRequest)) add_request(call, pending);
  return result;
}

int pass_probe(const struct Call* call) {
  struct Pending pending = new_pending(call->index);
  read_envelope(call, &pending);
  publish_envelope(call, &pending);
  if (!has(call, kMessage)) return proceed(call);
  uint64_t own_status[kLargestStatusBytes / sizeof(uint64_t)] = {0};
  const char* status = use_statuses(call, own_status);
  const int result = proceed(call);
  if (result == kMpiSuccess && table != NULL && has_found(call)) {
    pending.source = world_rank(pending.group, source_in_status(status));
    add_pending(handle_in(argument(call, kMessage), 0), pending);
  }
  return result;
}
