#include "pysample/resources/competitor_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pysample/os/host_lock.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::resources {
namespace {

using namespace std::chrono_literals;

// The time between two looks grows by this much with each of them.
constexpr auto kLookInterval = 400ms;
// The rank must have waited, and a competitor must have run, for this part of that time.
constexpr int kLeastShareDivisor = 8;
// These bound the work and the size of one look.
constexpr std::size_t kMaxCompetitors = 32;
constexpr std::size_t kMaxThreadsAsked = 64;

bool runs_on(pid_t pid, const std::vector<std::uint32_t>& cores) {
  std::vector<pid_t> threads = os::thread_ids(pid);
  threads.resize(std::min(threads.size(), kMaxThreadsAsked));
  return std::ranges::any_of(threads, [&](pid_t tid) {
    const auto stat = os::read_stat({pid, fmt::format("task/{}/stat", tid)});
    // The idle threads of a process may have last run anywhere.
    return stat && (stat->state == 'R' || threads.size() == 1) &&
           std::ranges::binary_search(cores, stat->core);
  });
}

}  // namespace

std::vector<profile::Competitor> CompetitorWatch::update(Clock::duration waited,
                                                         const std::vector<std::uint32_t>& cores,
                                                         const std::string& job,
                                                         Clock::time_point now) {
  waited_ += waited;
  const Clock::duration span = now - span_start_.value_or(now);
  if (span_start_ && span < kLookInterval * (looks_ + 1)) return {};
  span_start_ = now;
  const bool has_waited = std::exchange(waited_, {}) * kLeastShareDivisor > span && !cores.empty();
  if (!has_waited) {
    right_to_look_.reset();
  } else if (!right_to_look_) {
    right_to_look_ = os::lock_on_host(
        fmt::format("{}.cores.{}-{}.{}", job, cores.front(), cores.back(), cores.size()));
  }
  if (right_to_look_) return look(cores, span);
  cpu_times_.clear();
  return {};
}

std::vector<profile::Competitor> CompetitorWatch::look(const std::vector<std::uint32_t>& cores,
                                                       Clock::duration span) {
  const auto earlier = std::exchange(cpu_times_, {});
  looks_ += earlier.empty() ? 0 : 1;
  std::vector<profile::Competitor> found;
  for (const pid_t pid : os::process_ids()) {
    const auto time = os::cpu_time(pid);
    if (!time) continue;
    cpu_times_[pid] = *time;
    const auto before = earlier.find(pid);
    if (before == earlier.end() || found.size() == kMaxCompetitors) continue;
    const auto used = *time - before->second;
    if (used * kLeastShareDivisor > span && runs_on(pid, cores)) {
      found.push_back({static_cast<std::uint32_t>(pid), os::process_name(pid),
                       static_cast<std::uint64_t>(used / 1us)});
    }
  }
  return found;
}

}  // namespace pysample::resources
