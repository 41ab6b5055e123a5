#pragma once

#include <unordered_map>

#include "pysample/capture/memory_tables.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::recorder {

// Turns the stacks in the table of one process's memory layer into its recording's stacks.
class AllocationStacks {
 public:
  profile::AllocationReading name(const capture::RawAllocations& raw, profile::ProcessId process,
                                  profile::RecordingWriter& writer);

 private:
  profile::AllocationReading with_stacks(const capture::RawAllocations& raw,
                                         profile::RecordingWriter& writer);
  profile::StackId intern(const capture::MemoryLayer& layer, std::uint32_t index,
                          profile::RecordingWriter& writer);
  profile::Frame frame_of(const capture::MemoryLayer& layer,
                          const capture::MemoryLayer::Stack& stack);

  std::unordered_map<std::uint32_t, std::optional<capture::MemoryLayer::Function>> functions_;
  // These two are by the index of the table's stack.
  std::unordered_map<std::uint32_t, profile::FrameId> frames_;
  std::unordered_map<std::uint32_t, profile::StackId> stacks_;
  std::unordered_map<profile::StackId, std::uint64_t> peaks_of_unseen_children_;
};

}  // namespace pysample::recorder
