#pragma once

#include <utility>

#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// Turns a recording's readings into what each process has used since its reading before. The kernel
// adds a child's bytes to its parent's when the parent has waited for it. Those count only once
// here.
class UsageChanges {
 public:
  struct Change {
    profile::ProcessId process = 0;
    double cpu_seconds = 0, bytes_read = 0, bytes_written = 0;
  };

  explicit UsageChanges(const profile::RecordingReader& reader) : reader_(reader) {}

  // For the processes whose counters have changed since the last call.
  const std::vector<Change>& update() {
    using profile::Counter;
    const auto& resources = reader_.resources();
    while (before_.size() < resources.size()) {
      live_.push_back(static_cast<profile::ProcessId>(before_.size()));
      before_.emplace_back();
    }
    changes_.clear();
    // A child comes after its parent, and its exit must be seen first.
    for (auto id = live_.rbegin(); id != live_.rend(); ++id) {
      const profile::Usage& now = resources[*id].usage;
      if (now == before_[*id]) continue;
      const profile::Usage before = std::exchange(before_[*id], now);
      const profile::Process& process = reader_.processes()[*id];
      const auto own_part = [&](Counter counter) {
        double& counted = counted_by_children_[{process.pid, counter}];
        const double bytes = std::max(0.0, now(counter) - before(counter));
        const double again = std::min(bytes, counted);
        counted -= again;
        if (now(Counter::HasExited) != 0)
          counted_by_children_[{process.parent_pid, counter}] += now(counter);
        return bytes - again;
      };
      changes_.push_back({*id, now.cpu_seconds() - before.cpu_seconds(),
                          own_part(Counter::BytesRead), own_part(Counter::BytesWritten)});
    }
    std::erase_if(live_, [&](auto id) { return before_[id](Counter::HasExited) != 0; });
    return changes_;
  }

 private:
  const profile::RecordingReader& reader_;
  std::vector<profile::Usage> before_;
  std::vector<profile::ProcessId> live_;
  std::map<std::pair<std::uint32_t, profile::Counter>, double> counted_by_children_;  // By pid.
  std::vector<Change> changes_;
};

}  // namespace pysample::analysis
