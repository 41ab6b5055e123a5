#pragma once

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Notes the method, the size and the longest call at each of a rank's MPI sites.
class MpiCallTracker {
 public:
  MpiCallTracker(const profile::RecordingReader& reader, RankSummary& summary)
      : reader_(reader), summary_(summary) {}

  void note(const LeadSample& lead, double weight) {
    const profile::Sample& sample = lead.sample;
    if (!lead.is_in_call() || sample.attributes == profile::kNoAttributes) {
      cost_ = nullptr;
      return;
    }
    while (calls_.size() <= sample.attributes) {
      profile::MpiCall call = profile::mpi_call_of(reader_.attributes()[calls_.size()]);
      calls_.push_back({std::move(call.method), call.bytes});
    }
    const Call& call = calls_[sample.attributes];
    const bool has_moved = lead.traits.site != site_ &&
                           !(lead.traits.has_call_from_method && sample.attributes == attributes_);
    attributes_ = sample.attributes;
    if (cost_ == nullptr || has_moved || sample.call_parity != parity_) {
      cost_ = &summary_.mpi[lead.traits.site];
      site_ = lead.traits.site;
      parity_ = sample.call_parity;
      seconds_in_call_ = 0;
    }
    seconds_in_call_ += weight;
    cost_->longest = std::max(cost_->longest, seconds_in_call_);
    if (cost_->method.empty()) cost_->method = call.method;
    if (!call.bytes) return;
    cost_->seconds_with_size += weight;
    cost_->byte_seconds += weight * static_cast<double>(*call.bytes);
  }

 private:
  struct Call {
    std::string method;
    std::optional<std::uint64_t> bytes;
  };

  const profile::RecordingReader& reader_;
  RankSummary& summary_;
  std::vector<Call> calls_;  // By the id of the attributes.
  // These five describe the present call. `cost_` is null outside one.
  MpiSiteCost* cost_ = nullptr;
  SiteId site_ = 0;
  profile::AttributesId attributes_ = profile::kNoAttributes;
  bool parity_ = false;
  double seconds_in_call_ = 0;
};

}  // namespace pysample::analysis
