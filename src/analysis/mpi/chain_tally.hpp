#pragma once

#include <optional>
#include <unordered_map>

#include "pysample/analysis/report.hpp"

namespace pysample::analysis {

// Sums up a job's waits by where they are, what passes them on, and what causes them.
class ChainTally {
 public:
  struct Place {
    std::uint32_t rank = 0;  // A place among the job's ranks.
    SiteId site = 0;
  };

  explicit ChainTally(const std::vector<RankSummary>& ranks);

  void add(Place wait, std::optional<Place> via, Place cause, double seconds, bool is_inferred);
  // The longest first.
  [[nodiscard]] std::vector<WaitChain> chains() const;

 private:
  struct Sum {
    std::uint32_t wait = 0, via = 0, cause = 0;  // In `sites_`.
    double seconds = 0, inferred = 0;
    std::vector<float> by_waiter, by_cause;  // Seconds, by rank.
  };

  void drop_shorter_half();
  [[nodiscard]] std::vector<std::uint32_t> main_ranks(const std::vector<float>& seconds) const;

  const std::vector<RankSummary>& ranks_;
  std::vector<Site> sites_{{}};                       // Of all ranks. The first stands for none.
  std::vector<std::vector<std::uint32_t>> site_ids_;  // By rank and SiteId.
  std::unordered_map<std::uint64_t, Sum> sums_;
};

}  // namespace pysample::analysis
