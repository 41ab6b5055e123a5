#pragma once

#include "own_allocators.hpp"
#include "pysample/capture/target.hpp"

namespace pysample::meters {

// What becomes of the tables of processes that have ended between two samples.
enum class UnseenProcesses : std::uint8_t {
  LeaveOut,       // Children are not recorded.
  CountChildren,  // There are several recordings, so those of other parents may belong to any.
  CountAll,
};

// Reports the changes in the table of one process's memory layer.
class MemoryWatch final : public Watch {
 public:
  MemoryWatch(const Target& target, std::shared_ptr<const capture::MemoryTable> table,
              capture::MemoryTables& tables, std::function<UnseenProcesses()> rule)
      : target_(target), table_(std::move(table)), tables_(tables), rule_(std::move(rule)) {}

 private:
  Plan read(const Sighting& sighting, Batch& batch) override;
  void finish(const Sighting& sighting, Batch& batch) override;
  std::size_t report_changes(const Sighting& sighting, Batch& batch);
  void report_unseen(TickNumber tick, Batch& batch);

  const Target& target_;
  const std::shared_ptr<const capture::MemoryTable> table_;
  capture::MemoryTables& tables_;
  const std::function<UnseenProcesses()> rule_;
  const Clock::time_point start_ = Clock::now();
  std::vector<profile::Allocated> reported_;  // By the table's stacks.
  bool has_reported_loss_ = false;
  Clock::time_point earliest_reading_, next_full_reading_;
  OwnAllocators own_allocators_{target_.pid, target_.is_fork};
};

}  // namespace pysample::meters
