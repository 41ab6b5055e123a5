#pragma once

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Follows a main thread that takes its input from other threads or processes, its feeders.
class InputTracker {
 public:
  InputTracker(Scan& scan, RankSummary& summary) : scan_(scan), summary_(summary) {}

  void add_tick(const profile::Tick& tick, const LeadSample& lead, double weight) {
    const StackTraits& main = lead.main_traits;
    InputSummary& input = summary_.input;
    const bool takes_input = main.in_loader || (main.in_queue && !main.in_pool);
    const bool waits = takes_input && lead.main_waits && !main.in_startup && !main.waits_for_gil;
    if (!std::exchange(has_waited_, waits) && waits) ++input.waits;
    if (!takes_input && input.waits > 0 && !main.in_pool && !main.in_startup &&
        (!lead.main_waits || main.sleeps_on_purpose() || main.in_gpu_wait)) {
      input.consumer_seconds += weight;
    }
    if (!waits) return;

    feeders_.clear();
    sleepers_.clear();
    double running = 0;
    for (const profile::Sample& sample : tick.samples) {
      const StackTraits traits = scan_.classifier().traits(sample);
      const Activity activity = activity_of(sample, traits);
      if (scan_.is_main_thread(sample.thread) || !traits.has_python || traits.in_mpi ||
          traits.in_startup || traits.talks_to_process || activity == Activity::Gil ||
          (activity == Activity::Sleep && !traits.sleeps_on_purpose())) {
        continue;
      }
      (activity == Activity::Sleep ? sleepers_ : feeders_).push_back(traits.site);
      running += sample.state <= profile::ThreadState::WaitingForCpu ? 1 : 0;
    }
    // Beside a thread that works, one that only sleeps is more likely a heartbeat than a feeder.
    if (feeders_.empty()) feeders_ = sleepers_;
    // The feeders of tf.data are threads without Python frames.
    if (feeders_.empty() && !main.in_loader) return;
    summary_.costs.resize(scan_.classifier().sites().size());
    summary_.costs[main.site].input_waits += weight;
    for (const SiteId site : feeders_)
      summary_.costs[site].feeding += weight / static_cast<double>(feeders_.size());
    input.feeder_seconds += weight * static_cast<double>(feeders_.size());
    input.feeder_cpu_seconds += weight * running;
    if (main.in_loader) input.loader_seconds += weight;
  }

 private:
  Scan& scan_;
  RankSummary& summary_;
  bool has_waited_ = false;
  std::vector<SiteId> feeders_, sleepers_;
};

}  // namespace pysample::analysis
