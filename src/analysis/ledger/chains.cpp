#include "findings/causes.hpp"

namespace pysample::analysis {

std::vector<WaitChain> wait_chains(const Ledger& ledger) {
  struct Sum {
    double seconds = 0, inferred = 0;
    SecondsByRank waiters;
  };
  std::map<std::tuple<LineId, LineId, bool>, Sum> sums;
  for (const LedgerRow& row : ledger.rows) {
    if (row.wait == kNoLine || ledger.site(row.wait).call.empty()) continue;
    Sum& sum = sums[{row.wait, row.cause, row.is_passed_on}];
    sum.seconds += row.seconds;
    sum.inferred += row.inferred;
    sum.waiters[row.rank] += row.seconds;
  }
  const auto numbers = [&](const SecondsByRank& seconds) {
    std::vector<std::uint32_t> ranks = main_ranks(seconds);
    for (std::uint32_t& rank : ranks) rank = ledger.ranks[rank].value_or(0);
    return ranks;
  };
  std::vector<WaitChain> chains;
  for (const auto& [key, sum] : sums) {
    const auto [wait, cause, is_passed_on] = key;
    const SecondsByRank late = delays_at(ledger, {&cause, 1});
    if (late.empty()) continue;
    chains.push_back({ledger.site(wait), ledger.site(cause), numbers(sum.waiters), numbers(late),
                      sum.seconds, sum.inferred > sum.seconds / 2, is_passed_on});
  }
  std::ranges::stable_sort(chains, std::greater(), &WaitChain::seconds);
  return chains;
}

}  // namespace pysample::analysis
