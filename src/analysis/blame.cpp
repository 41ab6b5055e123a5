#include "blame.hpp"

namespace pysample::analysis {
namespace {

// A rank had clearly more to do if it worked this many times as long as an average other rank, and
// for this many sampling intervals more: each end of its work is known only to one interval.
constexpr double kClearlyMore = 1.2;
constexpr double kUncertainIntervals = 2;
// Blame is proven only while this share of the other ranks waits. A master that waits for its many
// workers is no sign that they are late.
constexpr double kLeastWaitingShare = 0.4;
// Counts are means over a bin, so a rank that is there for part of the bin counts as a fraction.
constexpr double kLeastOtherRanks = 0.5;

// A step is the time between two MPI calls of the rank.
class BlameAssigner final : public Accumulator {
 public:
  BlameAssigner(Scan& scan, const RankCounts& counts, profile::Micros job_start,
                RankSummary& summary)
      : scan_(scan), counts_(counts), job_start_(job_start), summary_(summary) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    if (tick.samples.empty()) return;
    const LeadSample& lead = scan_.lead();
    // A stack without Python frames belongs to the interpreter's own start or end, which is no
    // step.
    if (lead.activity == Activity::Mpi || lead.activity == Activity::Startup ||
        !lead.traits.has_python) {
      end_step();
    } else {
      add_to_step(lead, counts_.at(time - job_start_ - tick.weight / 2),
                  profile::in_seconds(tick.weight));
    }
  }
  void finish() override { end_step(); }

 private:
  void add_to_step(const LeadSample& lead, const RankCounts::Ranks& ranks, double weight) {
    const double others = ranks.live - 1;
    // A file that has grown since the first pass has sites that the summary lacks.
    if (others < kLeastOtherRanks || lead.traits.site >= summary_.costs.size()) return;
    const double works = lead.activity == Activity::CpuWait ? 0 : 1;
    own_work_ += works * weight;
    others_work_ += std::max(0.0, ranks.working - works) / others * weight;
    const double blame = weight * ranks.in_mpi / std::max(1.0F, ranks.live - ranks.in_mpi);
    summary_.costs[lead.traits.site].blame += blame;
    if (ranks.in_mpi < kLeastWaitingShare * others) return;
    if (step_blame_[lead.traits.site] == 0) step_sites_.push_back(lead.traits.site);
    step_blame_[lead.traits.site] += blame;
  }

  void end_step() {
    const bool is_proven =
        own_work_ > kClearlyMore * others_work_ + kUncertainIntervals * summary_.interval();
    for (const SiteId site : step_sites_) {
      if (is_proven) summary_.costs[site].proven_blame += step_blame_[site];
      step_blame_[site] = 0;
    }
    step_sites_.clear();
    own_work_ = others_work_ = 0;
  }

  Scan& scan_;
  const RankCounts& counts_;
  profile::Micros job_start_;
  RankSummary& summary_;

  // The members below describe the present step.
  double own_work_ = 0, others_work_ = 0;
  std::vector<double> step_blame_ = std::vector<double>(summary_.costs.size());  // By site.
  std::vector<SiteId> step_sites_;  // The sites whose `step_blame_` is not 0.
};

}  // namespace

std::unique_ptr<Accumulator> assign_blame(Scan& scan, const RankCounts& counts,
                                          profile::Micros job_start, RankSummary& summary) {
  return std::make_unique<BlameAssigner>(scan, counts, job_start, summary);
}

}  // namespace pysample::analysis
