#pragma once

#include "io_lines.hpp"
#include "memory/level_curve.hpp"
#include "pysample/analysis/rank_summary.hpp"
#include "usage_changes.hpp"

namespace pysample::analysis {

// Follows a recording's readings. The bytes that were read, written or allocated between two
// readings are charged to the lines that were sampled between them.
class ResourceTracker {
 public:
  ResourceTracker(const profile::RecordingReader& reader, RankSummary& summary)
      : reader_(reader), summary_(summary) {}

  // A reading outside the view's time adds nothing, but is kept as the base for the next reading.
  void take_readings(bool in_view);
  void note(const LeadSample& lead, const Site& site, double weight, std::uint32_t runnable) {
    if (lead.traits.in_io_library || (lead.traits.in_io_call && !lead.traits.in_mpi)) {
      readers_.note(lead.traits, site);
      writers_.note(lead.traits, site);
    }
    if (lead.sample.state != profile::ThreadState::Sleeping) {
      running_sites_.push_back(lead.traits.site);
      running_seconds_ += weight;
      if (lead.traits.in_native) native_seconds_ += weight;
    }
    if (lead.traits.fills_memory && lead.activity != Activity::Startup)
      filling_sites_.push_back(lead.traits.site);
    was_starting_ = was_starting_ || lead.activity == Activity::Startup;
    runnable_ += weight * runnable;
    elapsed_ += weight;
    if (lead.activity != Activity::Startup) after_startup_ += weight;
  }
  void finish();

 private:
  void charge(const std::vector<SiteId>& sites, double SiteCost::*cost, double amount);
  void charge_bytes(bool counts);
  void charge_growth(bool is_last);
  void follow_resident(double bytes);
  void add_time_on_cores();

  const profile::RecordingReader& reader_;
  RankSummary& summary_;
  std::vector<profile::Usage> before_;
  std::vector<profile::ProcessId> live_;
  std::map<std::uint32_t, profile::ProcessId> latest_;  // By pid.
  std::vector<SiteId> running_sites_, filling_sites_;
  IoLines readers_{IoLines::Direction::Read}, writers_{IoLines::Direction::Write};
  UsageChanges changes_{reader_};
  double growth_ = 0;  // Not yet charged.
  double growing_since_ = 0;
  double running_seconds_ = 0, native_seconds_ = 0;  // Since then.
  bool was_starting_ = false;  // Whether any tick since the last reading was in start-up.
  bool was_in_view_ = false;
  profile::Limits limits_;
  double runnable_ = 0, elapsed_ = 0, after_startup_ = 0;
  double peak_rose_at_ = 0;  // As `elapsed_`.
  std::map<std::vector<std::uint32_t>, double> runnable_by_cores_;
  LevelCurve resident_curve_, peak_curve_;
  double resident_ = 0;
  double fallen_ = 0;  // What the resident memory has lost, and not yet gained again.
  double regained_ = 0;
};

}  // namespace pysample::analysis
