#include "pysample/analysis/census.hpp"

namespace pysample::analysis {
namespace {

// Three hours at 100 Hz.
constexpr std::int64_t kMaxBins = 1 << 20;

void add_share(Census::Ranks& sum, const Census::Ranks& more, float share) {
  sum.live += more.live * share;
  sum.in_mpi += more.in_mpi * share;
  sum.working += more.working * share;
}

}  // namespace

void Census::widen() {
  std::vector<Ranks> wider((bins_.size() + 1) / 2);
  for (std::size_t index = 0; index < bins_.size(); ++index)
    add_share(wider[index / 2], bins_[index], 0.5F);
  bins_ = std::move(wider);
  bin_ *= 2;
}

void Census::add(profile::Micros from, profile::Micros to, const Ranks& ranks) {
  const std::int64_t end = to.count();
  while (end >= kMaxBins * bin_) widen();
  const float per_micro = 1.0F / static_cast<float>(bin_);
  std::int64_t start = std::max<std::int64_t>(from.count(), 0);
  for (std::int64_t index = start / bin_; start < end; ++index) {
    if (index >= std::ssize(bins_)) bins_.resize(index + 1024);
    const std::int64_t until = std::min(end, (index + 1) * bin_);
    add_share(bins_[index], ranks, static_cast<float>(until - start) * per_micro);
    start = until;
  }
}

void Census::add(Census other) {
  while (bin_ < other.bin_) widen();
  while (other.bin_ < bin_) other.widen();
  bins_.resize(std::max(bins_.size(), other.bins_.size()));
  for (std::size_t index = 0; index < other.bins_.size(); ++index)
    add_share(bins_[index], other.bins_[index], 1);
}

Census::Ranks Census::at(profile::Micros time) const {
  const auto index = static_cast<std::size_t>(time.count() / bin_);
  return index < bins_.size() ? bins_[index] : Ranks{};
}

}  // namespace pysample::analysis
