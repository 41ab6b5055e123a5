#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <unordered_map>

#include "pysample/os/file_descriptor.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::resources {

// Finds the processes that use a rank's cores. It looks only while the rank waits for a CPU, and
// ever more rarely, since each look asks about every process of the host. For the same reason,
// only one of a job's waiting ranks looks at each set of cores.
class CompetitorWatch {
 public:
  using Clock = std::chrono::steady_clock;

  // `waited` is the rank's time in run queues since the last call. The result has the CPU time that
  // each competitor has used since the last look.
  std::vector<profile::Competitor> update(Clock::duration waited,
                                          const std::vector<std::uint32_t>& cores,
                                          const std::string& job, Clock::time_point now);

 private:
  std::vector<profile::Competitor> look(const std::vector<std::uint32_t>& cores,
                                        Clock::duration span);

  std::optional<Clock::time_point> span_start_;
  Clock::duration waited_{};
  int looks_ = 0;
  std::optional<os::FileDescriptor> right_to_look_;
  std::unordered_map<pid_t, std::chrono::nanoseconds> cpu_times_;  // Empty if the rank was well.
};

}  // namespace pysample::resources
