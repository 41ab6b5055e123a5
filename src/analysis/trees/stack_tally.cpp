#include "pysample/analysis/stack_tally.hpp"

#include <utility>

#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {

void StackTally::add_tick(const profile::Tick& tick, profile::Micros /*time*/) {
  for (const profile::Sample& sample : tick.samples) {
    if (!scan_.keeps(sample)) continue;
    if (sample.stack >= first_by_stack_.size())
      first_by_stack_.resize(scan_.reader().stacks().nodes.size());
    const profile::ThreadId thread = tells_threads_apart_ ? sample.thread : 0;
    std::uint32_t& first = first_by_stack_[sample.stack];
    std::uint32_t index = first;
    while (index != 0 && sums_[index].thread != thread) index = sums_[index].next;
    if (index == 0) {
      index = static_cast<std::uint32_t>(sums_.size());
      sums_.push_back({thread, sample.stack, std::exchange(first, index)});
    }
    sums_[index].time += tick.weight;
    sums_[index].samples += tick.count;
  }
}

void StackTally::add_to(CallTree& tree) const {
  const std::vector<std::string> labels = thread_labels(scan_.reader().threads());
  StackMapper mapper(scan_.reader().stacks(), tree.table(), scan_.view());
  std::vector<std::optional<profile::StackId>> roots(labels.size());
  for (const Sum& sum : std::span(sums_).subspan(1)) {
    if (!scan_.view().keeps(scan_.reader().threads()[sum.thread])) continue;
    if (!roots[sum.thread]) {
      profile::StackId root = profile::kEmptyStack;
      const auto group_under = [&](const std::string& name) {
        root = tree.table().push(root, tree.table().intern(marker(name)));
      };
      if (scan_.view().by_rank) group_under(scan_.context().label);
      if (scan_.view().by_thread) {
        if (const auto process = process_label(scan_.reader(), sum.thread)) group_under(*process);
        group_under(labels[sum.thread]);
      }
      roots[sum.thread] = root;
    }
    tree.add(mapper.copy(sum.stack, roots[sum.thread].value_or(0)),
             Weight{profile::in_seconds(sum.time), sum.samples});
  }
}

void StackTally::finish() {
  if (tree_ != nullptr) add_to(*tree_);
}

void StackTally::clear() {
  first_by_stack_.clear();
  sums_.resize(1);
}

}  // namespace pysample::analysis
