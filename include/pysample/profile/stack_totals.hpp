#pragma once

#include "pysample/profile/stack_table.hpp"

namespace pysample::profile {

// The time in each stack of a recording. Its writer sums that as it goes, so that the file need not
// be read again when the job ends and the launcher is about to kill pysample.
class StackTotals {
 public:
  struct Sum {
    Micros time{};
    std::uint64_t samples = 0;
  };
  struct Sums {
    Sum runnable, idle;
  };

  void add(const Sample& sample, Sum more) {
    if (sample.stack >= index_of_.size()) index_of_.resize(sample.stack + 1);
    std::uint32_t& index = index_of_[sample.stack];
    if (index == 0) {
      index = static_cast<std::uint32_t>(sums_.size());
      sums_.emplace_back();
    }
    Sum& sum =
        sample.state <= ThreadState::WaitingForCpu ? sums_[index].runnable : sums_[index].idle;
    sum.time += more.time;
    sum.samples += more.samples;
  }
  [[nodiscard]] Sums of(StackId stack) const {
    return sums_[stack < index_of_.size() ? index_of_[stack] : 0];
  }

  // These two are set when the recording has been written to its end.
  Stacks stacks;
  bool is_finished = false;

 private:
  std::vector<std::uint32_t> index_of_;  // Most stacks only call others, and share the first sums.
  std::vector<Sums> sums_{{}};
};

}  // namespace pysample::profile
