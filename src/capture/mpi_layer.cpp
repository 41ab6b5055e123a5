#include "pysample/capture/mpi_layer.hpp"

#include <sys/mman.h>

#include <cstring>

#include "layer_table.hpp"

namespace pysample::capture {
namespace {

// A set of ranks is repeated in the attributes of each call, so a very irregular one is left out.
constexpr std::size_t kMaxMembersBytes = 4096;

std::string text_in(std::span<const char> field) {
  return {field.data(), ::strnlen(field.data(), field.size())};
}

template <typename Key>
void add_counter(std::map<Key, profile::MpiCount>& totals, const MpiCounter& counter,
                 const auto& make_key) {
  const profile::MpiCount count{load(counter.count), load(counter.bytes)};
  if (count != profile::MpiCount()) totals[make_key()] += count;
}

}  // namespace

std::unique_ptr<MpiLayer> MpiLayer::find(os::Memory& memory, pid_t pid, pid_t pid_inside) {
  const auto header = read_header<MpiTableHeader>(memory, PYSAMPLE_MPI_TABLE_ADDRESS,
                                                  PYSAMPLE_MPI_TABLE_MAGIC, pid_inside);
  if (!header) return nullptr;
  auto mapped = os::map_part(os::open_memory_file(pid, header->descriptor, sizeof(MpiTable)), 0,
                             sizeof(MpiTable), PROT_READ);
  return std::unique_ptr<MpiLayer>(mapped ? new MpiLayer(std::move(mapped)) : nullptr);
}

std::string MpiLayer::library() const { return text_in(table().library); }

const MpiCurrentCall* MpiLayer::slot_of(pid_t tid_inside) const {
  const auto used = std::min<std::size_t>(load(table().header.used_threads), kMpiThreads);
  for (std::size_t slot = 0; slot < used; ++slot) {
    if (load(table().tids[slot]) == tid_inside) return &table().calls[slot];
  }
  return nullptr;
}

std::uint64_t MpiLayer::stamp_of(pid_t tid_inside) const {
  const MpiCurrentCall* slot = slot_of(tid_inside);
  return slot != nullptr ? load(slot->stamp) : 0;
}

MpiCurrentCall MpiLayer::current_call(pid_t tid_inside) const {
  const MpiCurrentCall* slot = slot_of(tid_inside);
  if (slot == nullptr) return {};
  const std::uint64_t stamp = load(slot->stamp);
  MpiCurrentCall call = *slot;
  call.stamp = stamp;
  return call;
}

std::string MpiLayer::function_name(std::uint32_t function) const {
  return function < kMpiFunctions ? text_in(table().names[function]) : "";
}

std::string MpiLayer::members(std::int32_t group) const {
  if (group == kMpiWorldGroup) return std::string(profile::kAllRanks);
  if (group < 0 || group >= kMpiGroups) return {};
  const std::uint32_t start = load(table().groups[group].start);
  const std::uint32_t size = load(table().groups[group].size);
  if (start > kMpiMembers || size > kMpiMembers - start) return {};
  const auto listed = std::span(table().members).subspan(start, size);
  const profile::RankList ranks(listed.begin(), listed.end());
  const std::uint32_t world_size = load(table().header.world_size);
  if (std::ranges::any_of(ranks, [&](std::uint32_t rank) { return rank >= world_size; })) return {};
  if (size == world_size) return std::string(profile::kAllRanks);
  std::string text = profile::rank_set_text(ranks);
  return text.size() <= kMaxMembersBytes ? text : "";
}

profile::MpiCounts MpiLayer::counts() const {
  const MpiTableHeader& header = table().header;
  profile::MpiCounts counts{.is_complete = load(header.is_incomplete) == 0};
  const auto groups = std::min<std::uint32_t>(load(header.group_count), kMpiGroups);
  const auto ranks = std::min<std::uint32_t>(load(header.world_size), kMpiRanks);
  for (const MpiCounters& counters : table().counters) {
    for (std::uint32_t index = 0; index < kMpiFunctions; ++index)
      add_counter(counts.functions, counters.functions[index],
                  [&] { return function_name(index); });
    for (std::uint32_t bits = 0; bits < kMpiSizeClasses; ++bits)
      add_counter(counts.sizes, counters.sizes[bits], [&] { return bits; });
    for (std::uint32_t group = 0; group < groups; ++group) {
      add_counter(counts.collectives, counters.collectives[group],
                  [&] { return members(static_cast<std::int32_t>(group)); });
    }
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      add_counter(counts.sent, counters.peers[rank].sent, [&] { return rank; });
      add_counter(counts.received, counters.peers[rank].received, [&] { return rank; });
    }
  }
  counts.collectives.erase("");
  return counts;
}

}  // namespace pysample::capture
