#pragma once

#include "pysample/analysis/activity.hpp"

namespace pysample::analysis {

// Shares out the time that processes have spent in the kernel. That is known only for the interval
// between two readings, so it goes to the stacks that ran meanwhile: first to system calls, then to
// other compiled code, and last to bytecode.
class SystemTime {
 public:
  struct OfStack {
    double running = 0, system = 0;
    double faulting = 0;  // The part of `system` that went to memory which was not kept.
  };

  SystemTime(const profile::RecordingReader& reader, Classifier& classifier)
      : reader_(reader), classifier_(classifier) {}

  void add_tick(const profile::Tick& tick);
  void take_readings();

  // By stack, in seconds. It may be shorter than the table of stacks.
  [[nodiscard]] const std::vector<OfStack>& by_stack() const { return stacks_; }

 private:
  struct Ran {
    profile::StackId stack;
    double seconds;
  };
  struct Process {
    profile::Usage before;
    std::vector<Ran> ran;  // Since the reading before.
  };

  void share_out(std::span<const Ran> ran, double seconds, bool are_faults);

  const profile::RecordingReader& reader_;
  Classifier& classifier_;
  std::vector<Process> processes_;
  std::vector<profile::ProcessId> running_;  // Those with something in `ran`.
  std::vector<OfStack> stacks_;
};

}  // namespace pysample::analysis
