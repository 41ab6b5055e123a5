// At each moment, the time of the ranks inside MPI is charged to those outside it. A rank is also
// late if it merely got its CPU later, or if a sample fell badly. So blame counts as proven only
// where the rank, between two MPI calls, had clearly more to do than the others had.
#include "pysample/analysis/digest.hpp"

namespace pysample::analysis {
namespace {

constexpr double kClearlyMore = 1.2;
// A master that waits for its many workers is no sign that they are late.
constexpr double kLeastWaitingShare = 0.4;

class Stretch {
 public:
  explicit Stretch(Digest& digest) : digest_(digest) {}

  void add(const Lead& lead, const Census::Ranks& ranks, double weight) {
    const double others = ranks.live - 1;
    if (others < 0.5 || lead.traits.site >= digest_.costs.size()) return;
    const double works = lead.activity == Activity::CpuWait ? 0 : 1;
    own_work_ += works * weight;
    others_work_ += std::max(0.0, ranks.working - works) / others * weight;
    const double blame = weight * ranks.in_mpi / std::max(1.0F, ranks.live - ranks.in_mpi);
    digest_.costs[lead.traits.site].blame += blame;
    if (ranks.in_mpi < kLeastWaitingShare * others) return;
    if (pending_[lead.traits.site] == 0) sites_.push_back(lead.traits.site);
    pending_[lead.traits.site] += blame;
  }

  void end() {
    const bool is_proven = own_work_ > kClearlyMore * others_work_ + 2 * digest_.interval();
    for (const SiteId site : sites_) {
      if (is_proven) digest_.costs[site].proven_blame += pending_[site];
      pending_[site] = 0;
    }
    sites_.clear();
    own_work_ = others_work_ = 0;
  }

 private:
  Digest& digest_;
  double own_work_ = 0, others_work_ = 0;
  std::vector<double> pending_ = std::vector<double>(digest_.costs.size());
  std::vector<SiteId> sites_;
};

}  // namespace

void add_blame(profile::RecordingReader& reader, const Context& context, const View& view,
               const Census& census, profile::Micros job_start, Digest& digest) {
  Classifier classifier(reader.stacks());
  const MainThreads mains(reader);
  Stretch stretch(digest);
  while (const auto tick = reader.next()) {
    const auto time = time_in_view(reader, *tick, context, view);
    if (!time || tick->samples.empty()) continue;
    const Lead lead = mains.lead_of(*tick, classifier);
    // Before its first Python frame and after its last, the interpreter starts and ends.
    if (lead.activity == Activity::Mpi || lead.activity == Activity::Startup ||
        !lead.traits.has_python) {
      stretch.end();
    } else {
      stretch.add(lead, census.at(*time - job_start - tick->weight / 2),
                  profile::in_seconds(tick->weight));
    }
  }
  stretch.end();
}

}  // namespace pysample::analysis
