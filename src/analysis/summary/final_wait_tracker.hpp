#pragma once

#include <utility>

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Follows how long a rank has been waiting at one site, to tell at the end whether it was stuck.
class FinalWaitTracker {
 public:
  explicit FinalWaitTracker(const Classifier& classifier) : classifier_(classifier) {}

  void add_tick(const profile::Tick& tick, const LeadSample& lead, bool all_wait_for_locks) {
    const double weight = profile::in_seconds(tick.weight);
    Kind wait = lead.sample.state == profile::ThreadState::Sleeping ? Kind::Sleep : Kind::None;
    if (all_wait_for_locks && lead.sample.waits_for_ever) wait = Kind::Lock;
    if (lead.is_in_call() && !lead.traits.in_gpu_wait) wait = Kind::Mpi;
    const bool may_lack_call =
        wait == Kind::None
            ? !lead.traits.in_native || lead.traits.ends_in_gap
            : lead.traits.has_call_from_method && lead.sample.call_parity == call_parity_;
    if (may_lack_call && is_at_line_of_call(lead)) {
      present_.seconds += weight;
      if (seconds_since_result_ == 0) result_ = present_;
      return;
    }
    // Many calls at one line are no wait, and neither is a call that is seen to move data.
    const bool has_new_call =
        std::exchange(call_parity_, lead.sample.call_parity) != lead.sample.call_parity;
    const bool advances = wait == Kind::Mpi && (has_new_call || lead.traits.moves_data);
    if (advances || wait != present_.wait || lead.traits.site != present_.site)
      present_ = {wait, lead.traits.site};
    present_.seconds += weight;
    seconds_since_result_ += weight;
    if (present_.seconds < result_.seconds && seconds_since_result_ < kLongestShutdown &&
        result_.seconds > kLongWait)
      return;
    seconds_since_result_ = 0;
    result_ = present_;
    samples_.assign(tick.samples.begin(), tick.samples.end());
  }

  [[nodiscard]] const FinalWait& present() const { return present_; }
  [[nodiscard]] const FinalWait& result() const { return result_; }
  // The samples of the last tick of that wait.
  [[nodiscard]] const std::vector<profile::Sample>& samples() const { return samples_; }

 private:
  using Kind = FinalWait::Kind;

  // The signal that ends a job wakes its threads, so its last samples show other stacks. For this
  // many seconds, they do not replace a wait that had lasted for more than `kLongWait` seconds.
  static constexpr double kLongestShutdown = 0.3;
  static constexpr double kLongWait = 1;

  // A sample without native frames, at the line of the MPI call, is still of that call.
  [[nodiscard]] bool is_at_line_of_call(const LeadSample& lead) const {
    if (present_.wait != Kind::Mpi) return false;
    const Site& here = classifier_.sites()[lead.traits.site];
    const Site& there = classifier_.sites()[present_.site];
    return &here == &there || (here.line == there.line && here.file == there.file);
  }

  const Classifier& classifier_;
  FinalWait present_, result_;
  double seconds_since_result_ = 0;
  bool call_parity_ = false;
  std::vector<profile::Sample> samples_;
};

}  // namespace pysample::analysis
