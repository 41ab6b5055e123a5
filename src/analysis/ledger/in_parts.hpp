#pragma once

#include <future>

#include "run.hpp"

namespace pysample::analysis {

// How many threads share a pass over a job's cells. This does not depend on the machine, so that a
// report is the same everywhere.
inline std::size_t part_count(const JobRun& run, std::span<const RunRecording> job) {
  constexpr std::size_t kPartsOfLargeJob = 4;
  constexpr std::size_t kCellsOfLargeJob = 1 << 20;
  return job.size() * static_cast<std::size_t>(run.end - run.first) < kCellsOfLargeJob
             ? 1
             : kPartsOfLargeJob;
}

// Calls `work` with each number below `parts`, side by side.
inline void in_parts(std::size_t parts, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> others;
  for (std::size_t part = 1; part < parts; ++part) others.push_back(std::async(work, part));
  if (parts > 0) work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace pysample::analysis
