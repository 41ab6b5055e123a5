#include "mpi_attributes.hpp"

#include <bit>

namespace pysample::recorder {
namespace {

using profile::MpiCall;

// A program may use a new tag or size for every message. Beyond the first of these numbers of sets,
// only a call that lasts keeps its exact values, which a hang needs. Beyond the second, none does.
constexpr std::size_t kExactSets = 1000;
constexpr std::size_t kExactSetsOfLastingCalls = profile::kMaxAttributeSets / 2;

void add_operands(const cpython::Mpi4pyCall& operands, MpiCall& call) {
  call.is_collective = is_collective(profile::need_of(profile::function_of_method(call.method)));
  call.from_any_source = operands.from_any_source;
  call.tag = operands.tag;
  call.bytes = operands.bytes;
  call.has_unknown_peers = !call.is_collective && !(operands.knows_peers && operands.is_on_world);
  if (!operands.is_on_world) {
    call.local_peer = operands.source        ? operands.source
                      : operands.destination ? operands.destination
                                             : operands.root;
    return;
  }
  call.members = profile::kAllRanks;
  call.root = operands.root;
  if (operands.source) call.sources = {*operands.source};
  if (operands.destination) call.destinations = {*operands.destination};
}

profile::RankList published_ranks(std::span<const std::int32_t> ranks, std::size_t count) {
  const auto used = ranks.first(std::min(count, ranks.size()));
  return {used.begin(), used.end()};
}

}  // namespace

void MpiAttributes::add_published(const capture::RawMpiCall& raw, MpiCall& call) {
  const MpiCurrentCall& published = raw.published;
  const std::string function = raw.layer->function_name(published.function);
  // Between two looks of a polling loop, the last look still says whom the loop waits for.
  if (!raw.is_in_layer() && !polls(profile::need_of(function))) return;
  call.function = function;
  if (published.stamp % kMpiStampStep == kMpiEntering) return;
  const auto has = [&](std::uint32_t flag) { return (published.flags & flag) != 0; };
  call.is_collective = has(kMpiIsCollective);
  call.from_any_source = has(kMpiFromAnySource);
  call.needs_only_one = has(kMpiNeedsOnlyOne);
  call.has_unknown_peers = has(kMpiHasUnknownPeers);
  call.sources = published_ranks(published.sources, published.source_count);
  call.destinations = published_ranks(published.destinations, published.destination_count);
  if (published.root >= 0) call.root = published.root;
  if (published.tag >= 0) call.tag = published.tag;
  if (has(kMpiHasBytes)) call.bytes = published.bytes;
  if (published.group < 0 || published.group >= kMpiGroups) return;
  const auto [entry, is_new] = members_.try_emplace(published.group);
  if (is_new) entry->second = raw.layer->members(published.group);
  call.members = entry->second;
}

profile::AttributesId MpiAttributes::intern(const capture::RawMpiCall& raw, bool lasts,
                                            profile::RecordingWriter& writer) {
  MpiCall call;
  if (raw.operands.method != nullptr) call.method = *raw.operands.method;
  if (raw.layer != nullptr) {
    add_published(raw, call);
  } else if (raw.operands.method != nullptr) {
    add_operands(raw.operands, call);
  }
  if (raw.loop.method != nullptr) {
    call.polls_with = raw.loop.method;
    call.only_polls = raw.loop.does_nothing_else;
  }
  const profile::Attributes exact = to_attributes(call);
  if (writer.knows(exact)) return writer.intern(exact);
  if (lasts ? writer.attribute_sets() < kExactSetsOfLastingCalls : exact_sets_ < kExactSets) {
    ++exact_sets_;
    return writer.intern(exact);
  }
  call.tag.reset();
  if (call.bytes) call.bytes = std::bit_floor(*call.bytes);
  return writer.intern(to_attributes(call));
}

}  // namespace pysample::recorder
