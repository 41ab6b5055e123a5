#pragma once

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/scan.hpp"

namespace pysample::analysis {

// Sums the samples that the view keeps, by thread and stack.
class StackTally final : public Accumulator {
 public:
  // At the end of the scan, the sums are added to `tree`, unless that is null.
  StackTally(Scan& scan, CallTree* tree) : scan_(scan), tree_(tree) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override;
  void finish() override;

  void add_to(CallTree& tree) const;
  void clear();

 private:
  struct Sum {
    profile::ThreadId thread = 0;
    profile::StackId stack = 0;
    std::uint32_t next = 0;  // The index of another thread's sum for the same stack, or 0.
    profile::Micros time{};
    std::uint64_t samples = 0;
  };

  Scan& scan_;
  CallTree* tree_;
  const bool tells_threads_apart_ = scan_.view().by_thread || !scan_.view().threads.empty();
  std::vector<std::uint32_t> first_by_stack_;
  std::vector<Sum> sums_{{}};  // The first is unused, so that index 0 can mean none.
};

}  // namespace pysample::analysis
