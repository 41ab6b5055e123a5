#include "pysample/analysis/rank_counts.hpp"

namespace pysample::analysis {
namespace {

// This bounds the memory. At 100 Hz, the bins are first widened after about three hours.
constexpr std::int64_t kMaxCountBins = 1 << 20;
// Making room for many bins at once saves a check of the capacity for each tick.
constexpr std::int64_t kNewBinsAtOnce = 1024;

void add_share(RankCounts::Ranks& sum, const RankCounts::Ranks& more, float share) {
  sum.live += more.live * share;
  sum.in_mpi += more.in_mpi * share;
  sum.working += more.working * share;
}

class RankCounter final : public Accumulator {
 public:
  RankCounter(Scan& scan, profile::Micros job_start, profile::Micros bin,
              std::function<void(RankCounts)> receive)
      : scan_(scan), job_start_(job_start), counts_(bin), receive_(std::move(receive)) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    if (tick.samples.empty()) return;
    has_samples_ = true;
    const Activity activity = scan_.lead().activity;
    const bool in_mpi = activity == Activity::Mpi;
    const bool works = !in_mpi && activity != Activity::CpuWait;
    counts_.add(time - job_start_ - tick.weight, time - job_start_,
                {1, in_mpi ? 1.0F : 0.0F, works ? 1.0F : 0.0F});
  }
  void finish() override {
    if (has_samples_) receive_(std::move(counts_));
  }

 private:
  Scan& scan_;
  profile::Micros job_start_;
  RankCounts counts_;
  std::function<void(RankCounts)> receive_;
  bool has_samples_ = false;
};

}  // namespace

std::unique_ptr<Accumulator> count_rank(Scan& scan, profile::Micros job_start, profile::Micros bin,
                                        std::function<void(RankCounts)> receive) {
  return std::make_unique<RankCounter>(scan, job_start, bin, std::move(receive));
}

void RankCounts::widen() {
  std::vector<Ranks> wider((bins_.size() + 1) / 2);
  for (std::size_t index = 0; index < bins_.size(); ++index)
    add_share(wider[index / 2], bins_[index], 0.5F);
  bins_ = std::move(wider);
  bin_ *= 2;
}

void RankCounts::add(profile::Micros from, profile::Micros to, const Ranks& ranks) {
  const std::int64_t end = to.count();
  while (end >= kMaxCountBins * bin_) widen();
  const float per_micro = 1.0F / static_cast<float>(bin_);
  std::int64_t start = std::max<std::int64_t>(from.count(), 0);
  for (std::int64_t index = start / bin_; start < end; ++index) {
    if (index >= std::ssize(bins_)) bins_.resize(index + kNewBinsAtOnce);
    const std::int64_t until = std::min(end, (index + 1) * bin_);
    add_share(bins_[index], ranks, static_cast<float>(until - start) * per_micro);
    start = until;
  }
}

void RankCounts::add(RankCounts other) {
  while (bin_ < other.bin_) widen();
  while (other.bin_ < bin_) other.widen();
  bins_.resize(std::max(bins_.size(), other.bins_.size()));
  for (std::size_t index = 0; index < other.bins_.size(); ++index)
    add_share(bins_[index], other.bins_[index], 1);
}

RankCounts::Ranks RankCounts::at(profile::Micros time) const {
  const auto index = static_cast<std::size_t>(time.count() / bin_);
  return index < bins_.size() ? bins_[index] : Ranks{};
}

}  // namespace pysample::analysis
