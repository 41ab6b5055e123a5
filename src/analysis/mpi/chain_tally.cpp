#include "chain_tally.hpp"

namespace pysample::analysis {
namespace {

// Each chain takes two numbers for each rank, so at this many chains the shorter half is dropped.
constexpr std::size_t kMaxChains = 1000;
// Three ids of sites make up one key.
constexpr int kSiteIdBits = 21;
// A rank is named in a chain if it has this share of the time of the rank that has the most.
constexpr float kLeastShareOfMost = 0.1F;

}  // namespace

ChainTally::ChainTally(const std::vector<RankSummary>& ranks) : ranks_(ranks) {
  std::map<Site, std::uint32_t> ids;
  for (const RankSummary& rank : ranks) {
    std::vector<std::uint32_t>& own = site_ids_.emplace_back();
    for (const Site& site : rank.sites) {
      const Site line{site.function, site.file, site.line, site.call};
      const auto [entry, is_new] = ids.try_emplace(line, sites_.size());
      if (is_new) sites_.push_back(line);
      own.push_back(entry->second);
    }
  }
}

void ChainTally::add(Place wait, std::optional<Place> via, Place cause, double seconds,
                     bool is_inferred) {
  const auto id_of = [this](Place place) { return site_ids_[place.rank][place.site]; };
  Sum fresh{id_of(wait), via ? id_of(*via) : 0, id_of(cause)};
  const std::uint64_t key =
      (std::uint64_t{fresh.wait} << kSiteIdBits | fresh.via) << kSiteIdBits | fresh.cause;
  auto entry = sums_.find(key);
  if (entry == sums_.end()) {
    if (sites_.size() >> kSiteIdBits != 0) return;
    if (sums_.size() == kMaxChains) drop_shorter_half();
    fresh.by_waiter = fresh.by_cause = std::vector<float>(ranks_.size());
    entry = sums_.emplace(key, std::move(fresh)).first;
  }
  Sum& sum = entry->second;
  sum.seconds += seconds;
  if (is_inferred) sum.inferred += seconds;
  sum.by_waiter[wait.rank] += static_cast<float>(seconds);
  sum.by_cause[cause.rank] += static_cast<float>(seconds);
}

void ChainTally::drop_shorter_half() {
  std::vector<std::pair<double, std::uint64_t>> order;
  order.reserve(sums_.size());
  for (const auto& [key, sum] : sums_) order.emplace_back(sum.seconds, key);
  std::ranges::sort(order);
  for (const auto& [seconds, key] : std::span(order).first(order.size() / 2)) sums_.erase(key);
}

std::vector<std::uint32_t> ChainTally::main_ranks(const std::vector<float>& seconds) const {
  const float least = kLeastShareOfMost * std::ranges::max(seconds);
  std::vector<std::uint32_t> chosen;
  for (std::size_t index = 0; index < seconds.size(); ++index) {
    if (seconds[index] > least) chosen.push_back(ranks_[index].rank().value_or(0));
  }
  return chosen;
}

std::vector<WaitChain> ChainTally::chains() const {
  std::vector<WaitChain> chains;
  chains.reserve(sums_.size());
  for (const auto& [key, sum] : sums_) {
    chains.push_back({sites_[sum.wait],
                      sum.via != 0 ? std::optional(sites_[sum.via]) : std::nullopt,
                      sites_[sum.cause], main_ranks(sum.by_waiter), main_ranks(sum.by_cause),
                      sum.seconds, sum.inferred > sum.seconds / 2});
  }
  std::ranges::sort(chains, [](const WaitChain& left, const WaitChain& right) {
    return std::tie(right.seconds, left.wait, left.cause) <
           std::tie(left.seconds, right.wait, right.cause);
  });
  return chains;
}

}  // namespace pysample::analysis
