#include "pysample/profile/mpi.hpp"

#include <fmt/format.h>

#include <charconv>
#include <numeric>
#include <utility>

#include "attribute_fields.hpp"

namespace pysample::profile {
namespace {

// No job has more ranks, and no call lists more peers. These bound what a damaged text can ask for.
constexpr std::uint32_t kMaxWorldSize = 1U << 24;
constexpr std::size_t kMaxPeers = 256;

bool take_rank(std::string_view& text, std::uint32_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc();
}

bool take_sign(std::string_view& text, char sign) {
  if (!text.starts_with(sign)) return false;
  text.remove_prefix(1);
  return true;
}

RankList parse_runs(std::string_view text, std::uint32_t world_size, std::size_t max_count) {
  RankList ranks;
  do {
    std::uint32_t first = 0, step = 1;
    if (!take_rank(text, first) || (!ranks.empty() && first <= ranks.back())) return {};
    std::uint32_t last = first;
    if (take_sign(text, '-') && !take_rank(text, last)) return {};
    if (take_sign(text, ':') && !take_rank(text, step)) return {};
    if (last < first || last >= world_size || step == 0) return {};
    if (ranks.size() + (last - first) / step >= max_count) return {};
    for (std::uint64_t rank = first; rank <= last; rank += step)
      ranks.push_back(static_cast<std::uint32_t>(rank));
  } while (take_sign(text, ','));
  return text.empty() ? ranks : RankList();
}

// Calls `visit` with the name of each attribute, and the field that it holds.
template <typename Call, typename Visit>
void visit_fields(Call& call, Visit visit) {
  visit("mpi.method", call.method);
  visit("mpi.function", call.function);
  visit("mpi.collective", call.is_collective);
  visit("mpi.members", call.members);
  visit("mpi.sources", call.sources);
  visit("mpi.destinations", call.destinations);
  visit("mpi.any_source", call.from_any_source);
  visit("mpi.only_one", call.needs_only_one);
  visit("mpi.unknown_peers", call.has_unknown_peers);
  visit("mpi.root", call.root);
  visit("mpi.local_peer", call.local_peer);
  visit("mpi.tag", call.tag);
  visit("mpi.bytes", call.bytes);
  visit("mpi.polls_with", call.polls_with);
  visit("mpi.only_polls", call.only_polls);
}

struct MpiFieldWriter : FieldWriter {
  using FieldWriter::operator();
  void operator()(const char* name, const RankList& ranks) const {
    (*this)(name, rank_set_text(ranks));
  }
};

struct MpiFieldReader : FieldReader {
  using FieldReader::operator();
  void operator()(const char* name, RankList& ranks) const {
    if (const auto* value = find<std::string>(name))
      ranks = parse_runs(*value, kMaxWorldSize, kMaxPeers);
  }
};

}  // namespace

std::string rank_set_text(RankList ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const std::uint32_t step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 1;
    while (last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    if (last == first + 1) last = first;
    text += fmt::format("{}{}", first == 0 ? "" : ",", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    if (last > first && step > 1) text += fmt::format(":{}", step);
  }
  return text;
}

RankList parse_rank_set(std::string_view text, std::uint32_t world_size) {
  if (world_size > kMaxWorldSize) return {};
  if (text != kAllRanks) return parse_runs(text, world_size, world_size);
  RankList ranks(world_size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

Attributes to_attributes(const MpiCall& call) {
  Attributes attributes;
  visit_fields(call, MpiFieldWriter{{attributes}});
  return attributes;
}

MpiCall mpi_call_of(const Attributes& attributes) {
  MpiCall call;
  visit_fields(call, MpiFieldReader{{attributes}});
  return call;
}

}  // namespace pysample::profile
